// The options of a training job.
import { disclosure, element } from "./dom.js";
import { checkbox, field, group, numberInput, optionalSelect, pointerTo, readForm, row, select, setActive }
  from "./form.js";

// The first of each is the daemon's default.
const ACTIVATIONS = ["tanh", "sigmoid", "softplus", "silu", "gelu", "elu", "relu"];
const INTEGRATORS = ["auto", "rk4", "radau"];
const OPTIMIZERS = ["auto", "levenberg_marquardt", "adam", "sgd", "momentum", "nesterov"];

function parameterRow([name, value]) {
  const input = (key, placeholder) => numberInput(pointerTo("model", "fit", name, key), { placeholder });
  const own = typeof value === "object" ? value : { guess: value };
  const inputs = { Guess: input("guess", own.guess), Min: input("min", own.min), Max: input("max", own.max) };
  const fitted = checkbox(null, { checked: true, value: name, "data-fitted": true });
  fitted.addEventListener("change", () => Object.values(inputs).forEach((each) => (each.disabled = !fitted.checked)));
  return row(field(name, fitted), Object.entries(inputs).map(([label, each]) => field(label, each)));
}

export function trainingFields(system) {
  const parameters = system.dynamics ? Object.entries(system.parameters ?? {}) : [];
  const kind = select("/model/kind", [...(parameters.length ? [["parametric", "Parameters"]] : []),
    ["neural", "A neural network"]]);
  const parametric = group("Parameters to fit", "/model/fit",
    element("div.rows.fit", {}, parameters.map(parameterRow)));
  const neural = group(null, null,
    row(field("Hidden layers", numberInput("/model/hidden", { list: true, placeholder: "auto, or 32, 32" }), "medium"),
      field("Activation", optionalSelect("/model/activation", ACTIVATIONS), "medium")),
    system.dynamics && field("Learn only what the equations miss", checkbox("/model/residual")),
    disclosure("Optimizer", row(
      field("Optimizer", optionalSelect("/optimizer", OPTIMIZERS), "medium"),
      field("Updates", numberInput("/updates", { placeholder: "auto" })),
      field("Learning rate", numberInput("/learning_rate", { placeholder: "auto" })),
      field("Share held back", numberInput("/validation", { placeholder: 0.2 })))));
  const update = () => {
    setActive(parametric, kind.value === "parametric");
    setActive(neural, kind.value === "neural");
  };
  kind.addEventListener("change", update);
  update();
  return [
    row(field("Learn", kind, "medium"), field("Time limit, s", numberInput("/time_limit", { placeholder: "none" })),
      field("Seed", numberInput("/seed", { placeholder: 0 })),
      field("Integrator", optionalSelect("/integrator", INTEGRATORS))),
    parametric,
    neural,
  ];
}

/** Adds the options to `request`. A parameter is fitted if it is ticked, even with no guess or bounds. */
export function readTraining(root, request) {
  const { model } = readForm(root, request);
  if (model.kind !== "parametric") return request;
  const ticked = [...root.querySelectorAll("[data-fitted]:checked")].map((box) => box.value);
  model.fit = Object.fromEntries(ticked.map((name) => [name, model.fit?.[name] ?? {}]));
  return request;
}
