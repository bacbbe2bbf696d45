// The options of a training.
import { disclosure, element, row } from "./dom.js";
import { choiceField, field, group, numberField, otherFields } from "./form.js";
import { pointerTo, wordsOf } from "./values.js";

// The first of each is the daemon's default.
const ACTIVATIONS = ["tanh", "sigmoid", "softplus", "silu", "gelu", "elu", "relu"];
const INTEGRATORS = ["auto", "rk4", "radau"];
const OPTIMIZERS = ["auto", "levenberg_marquardt", "adam", "sgd", "momentum", "nesterov"];

const TEST_SHARE = "0.2";
const BLACK_BOX_SECONDS = "20"; // a third of what the daemon would take, for someone who is waiting

const KINDS = { parametric: "Its parameters and functions", neural: "A neural network", linear: "A linear model" };

/** No log says anything of a parameter that only a cost or a limit uses, and a model would then freeze its value. */
function shapesMotion({ dynamics, definitions, outputs, equations, states }, name) {
  const expressions = [dynamics, definitions, outputs, equations, states.map(({ initial }) => initial)];
  return wordsOf(
    expressions
      .flatMap((part) => Object.values(part ?? {}))
      .map((each) => each?.expression ?? each)
      .join(" "),
  ).includes(name);
}

/** Parameters, unknown functions and tables, as `[name, {guess, min, max}, ticked at first]`. */
const fittable = (system) =>
  system?.dynamics
    ? [
        ...Object.entries(system.parameters ?? {}).map(([name, value]) => [
          name,
          typeof value === "object" ? value : { guess: value },
          shapesMotion(system, name),
        ]),
        ...Object.keys(system.functions ?? {}).map((name) => [name, null, true]),
        ...Object.keys(system.tables ?? {}).map((name) => [name, null, false]),
      ]
    : [];

function fitRow(form, [name, range, standard]) {
  const pointer = pointerTo("model", "fit", name);
  const side = (key, label) => numberField(form, label, pointer + pointerTo(key), range[key]);
  return element(
    "div.row",
    { key: name },
    field(form, name, pointer, { kind: "object", standard }),
    range && (form.texts[pointer] ?? standard) && [side("guess", "Guess"), side("min", "Min"), side("max", "Max")],
  );
}

const networkFields = (form, system) => [
  row(
    numberField(form, "Hidden layers", "/model/hidden", "auto, or 32, 32", { kind: "list", size: "medium" }),
    choiceField(form, "Activation", "/model/activation", ACTIVATIONS),
    choiceField(form, "Optimizer", "/optimizer", OPTIMIZERS),
    numberField(form, "Updates", "/updates", "auto"),
    numberField(form, "Learning rate", "/learning_rate", "auto"),
  ),
  system?.dynamics && field(form, "Learn only what the equations miss", "/model/residual", { kind: "flag" }),
];

/** Without a `system`, for a black box. */
export function trainingFields(form, system, defaultName) {
  const fitted = fittable(system);
  const kinds = Object.entries(KINDS).filter(([kind]) => kind !== "parametric" || fitted.length > 0);
  const [kind] = kinds.find(([each]) => each === form.texts["/model/kind"]) ?? kinds[0];
  return [
    row(
      field(form, "Name of the model", "/model/name", { size: "wide", placeholder: defaultName }),
      field(form, "Learn", "/model/kind", { choices: kinds, value: kind, size: "wide" }),
      numberField(form, "Share held back", "/test", "none", { standard: TEST_SHARE }),
      numberField(form, "Time limit, s", "/time_limit", "none", { standard: system ? "" : BLACK_BOX_SECONDS }),
    ),
    kind === "parametric" &&
      group(
        form,
        { legend: "To fit", pointer: "/model/fit", kind: "object" },
        element(
          "div.fit",
          {},
          fitted.map((each) => fitRow(form, each)),
        ),
      ),
    disclosure(
      { title: "More options" },
      row(
        !system && numberField(form, "States", "/model/order", "auto"),
        numberField(form, "Seed", "/seed", 0),
        choiceField(form, "Integrator", "/integrator", INTEGRATORS),
      ),
      kind === "neural" && networkFields(form, system),
      row(otherFields(form, '{"hold": "linear"}')),
    ),
  ];
}
