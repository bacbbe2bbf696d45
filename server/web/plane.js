// Any two of a plan's variables against each other, over the region that its limits forbid.
import { post } from "./api.js";
import { chart, colour } from "./charts.js";
import { element, heading, hint, row } from "./dom.js";
import { attempt, picker, problemAt } from "./form.js";
import { formatNumber } from "./format.js";
import { findModel } from "./models.js";
import { boundsIn } from "./motion_charts.js";
import { atNodes, pathOfPoints, settingAt, spanOf, summarise } from "./series.js";
import { newForm, update } from "./state.js";
import { latentStates, namesOf } from "./systems.js";
import { own, wordsOf } from "./values.js";

const CELLS = 220; // along each axis, which is about three pixels
const MOST_NUMBERS = 400000; // in the daemon's reply, which has two for each variable and cell
const MARGIN = 0.2; // of the path's range on each side, so that an obstacle which it passes is in sight

const variablesOf = ({ states, outputs, controls }) => ({ ...states, ...outputs, ...controls });

function valuesOf(result, name) {
  const values = own(variablesOf(result), name);
  return values && (own(result.controls, name) ? atNodes(result.time, values) : values);
}

function rangeOf(results, name) {
  const { min, max } = summarise(...results.map((result) => valuesOf(result, name) ?? []));
  const room = MARGIN * (spanOf({ min, max }) || 1);
  return { min: min - room, max: max + room };
}

/** Those that vary are known in each step, and an output's are only among the run's `limits`. */
function boundsAt({ limits, job: { result } }, name, node) {
  const bounds = { ...own(limits, name), ...boundsIn(result, name) },
    step = Math.min(node, result.time.length - 2);
  const on = (side) => (bounds.curve?.[side] ? (bounds.curve[side][step] ?? undefined) : bounds[side]);
  return { min: on("min"), max: on("max") };
}

const textOf = (constraint) => constraint.constraint ?? constraint;

/** The inequalities that hold along the path at a time, and the parameters then. */
function limitsAt(system, { phases, parameters }, time) {
  const phase = system.phases?.findLast((_, i) => i === 0 || phases[i].start <= time);
  return {
    constraints: [...(system.constraints ?? []), ...(phase?.constraints ?? [])]
      .map(textOf)
      .filter((text) => !text.includes("==")),
    parameters: { ...parameters, ...phase?.parameters },
  };
}

/**
 * Resolves to whether each cell of the plane breaks a constraint, with all else as it is at a node of the plan. That
 * is the vector field of a stand-in for the system, in which the first state's rate counts the broken ones.
 */
async function forbiddenCells({ system, request, job: { result } }, axes, node) {
  const time = result.time[node],
    { constraints, parameters } = limitsAt(system, result, time);
  const names = namesOf([...system.states, ...(system.controls ?? [])]);
  if (constraints.length === 0 || !axes.every(({ name }) => names.includes(name))) return null;
  const count = constraints.map((text) => `if(${text}, 0, 1)`).join(" + ");
  const { tables, functions, definitions, algebraic, equations, inputs, controls, states } = system;
  const outputs = Object.fromEntries(Object.entries(system.outputs ?? {}).filter(([, output]) => !output.learned));
  const standIn = {
    tables,
    functions,
    definitions,
    algebraic,
    equations,
    inputs,
    outputs,
    parameters: system.parameters,
    states: states.map(({ name }) => ({ name })),
    controls: controls?.map(({ name }) => ({ name })),
    dynamics: Object.fromEntries(states.map(({ name }, i) => [name, i ? "0" : count])),
  };
  const points = Math.min(CELLS, Math.floor(Math.sqrt(MOST_NUMBERS / 2 / names.length)));
  const grid = Object.fromEntries([
    ...names.map((name) => [name, valuesOf(result, name)[node]]),
    ...axes.map(({ name, range }) => [name, { ...range, points }]),
  ]);
  const numbers = (settings = {}) =>
    Object.fromEntries(
      Object.entries(settings).map(([name, setting]) => [name, settingAt(setting, result.time, node)]),
    );
  const field = await post("vector_field", {
    system: standIn,
    grid,
    time,
    inputs: numbers(request.inputs),
    parameters: { ...numbers(request.parameters), ...parameters },
    model: findModel(request.model)?.kind === "parametric" ? request.model : undefined,
  });
  const broken = (field.model ?? field.equations)[states[0].name];
  // The system's later variable changes faster.
  const [across, up] = names.indexOf(axes[0].name) < names.indexOf(axes[1].name) ? [points, 1] : [1, points];
  const image = new ImageData(points, points);
  for (let i = 0; i < points; i++) {
    for (let j = 0; j < points; j++)
      image.data[4 * ((points - 1 - j) * points + i) + 3] = broken[i * across + j * up] ? 255 : 0;
  }
  return image;
}

const shading =
  (image, axes) =>
  (context, { chartArea: { left, top, width, height }, scales: { x, y } }) => {
    const layer = new OffscreenCanvas(Math.ceil(width), Math.ceil(height)),
      paint = layer.getContext("2d");
    if (image) {
      const cells = new OffscreenCanvas(image.width, image.height);
      cells.getContext("2d").putImageData(image, 0, 0);
      paint.drawImage(cells, 0.5, 0.5, image.width - 1, image.height - 1, 0, 0, width, height); // from centre to centre
    }
    const [across, up] = axes.map(({ bounds }) => bounds);
    if (across.min !== undefined) paint.fillRect(x.getPixelForValue(across.min) - left, 0, -width, height);
    if (across.max !== undefined) paint.fillRect(x.getPixelForValue(across.max) - left, 0, width, height);
    if (up.min !== undefined) paint.fillRect(0, y.getPixelForValue(up.min) - top, width, height);
    if (up.max !== undefined) paint.fillRect(0, y.getPixelForValue(up.max) - top, width, -height);
    paint.globalCompositeOperation = "source-in";
    paint.fillStyle = colour("forbidden");
    paint.fillRect(0, 0, layer.width, layer.height);
    context.drawImage(layer, left, top);
  };

/** At first, the two that a constraint names, and the moment at which it is nearest to being broken. */
function firstChoice({ system, job: { result } }) {
  const latent = latentStates(system);
  const names = Object.keys(variablesOf(result)).sort((a, b) => latent.includes(a) - latent.includes(b));
  const namesIn = ({ limit }) => names.filter((name) => wordsOf(limit).includes(name));
  const constraints = (result.margins ?? []).filter(({ kind }) => kind === "constraint");
  const telling = constraints.find((entry) => namesIn(entry).length > 1);
  const moment = (telling ?? constraints[0])?.time ?? 0;
  return {
    names: (telling ? namesIn(telling) : names).slice(0, 2),
    form: newForm(),
    node: Math.max(
      0,
      result.time.findIndex((time) => time >= moment),
    ),
  };
}

/** Only a run that has its `system` gets its constraints shaded. */
function Plane({ run, other }) {
  const { result } = run.job,
    choice = (run.choices.plane ??= firstChoice(run)),
    { names, node } = choice;
  const scenarios = (result.scenarios ?? []).slice(1).map((scenario) => ({ ...result, ...scenario }));
  const results = [result, ...scenarios, ...(other ? [other.result] : [])];
  const key = JSON.stringify([names, node, other?.label]);
  const axes = names.map((name) => ({ name, range: rangeOf(results, name), bounds: boundsAt(run, name, node) }));
  const frame = JSON.stringify(axes.map(({ name, range }) => [name, range]));
  React.useEffect(() => {
    if (!run.system || choice.shaded?.key === key) return;
    choice.wanted = key;
    attempt(choice.form, async () => {
      const image = await forbiddenCells(run, axes, node);
      if (choice.wanted === key) choice.shaded = { key, image, frame };
    });
  }, [result, key]);

  const image = choice.shaded?.frame === frame ? choice.shaded.image : null;
  const path = (source, look) =>
    names.every((name) => valuesOf(source, name))
      ? [{ points: pathOfPoints(...names.map((name) => valuesOf(source, name))), ...look }]
      : [];
  const [x, y] = names.map((name) => valuesOf(result, name)[node]);
  const plotOf = () => ({
    curves: [
      ...path(result, { label: "plan" }),
      { label: `at t = ${formatNumber(result.time[node], 4)}`, points: [{ x, y }], tone: "second", style: "mark" },
      ...(other ? path(other.result, { label: other.label, tone: "third", style: "thin" }) : []),
      ...scenarios.flatMap((scenario) =>
        path(scenario, { label: "scenario", tone: "faint", style: "thin", unlisted: true }),
      ),
    ],
    x: { title: names[0], ...axes[0].range },
    y: { title: names[1], ...axes[1].range },
    underlay: shading(image, axes),
  });
  const pick = (axis) => (name) =>
    update(choice, { names: names.includes(name) ? names.toReversed() : names.with(axis, name) });
  return element(
    "div.plane",
    {},
    row(
      ["Across", "Up"].map((label, axis) => picker(label, names[axis], Object.keys(variablesOf(result)), pick(axis))),
      element(
        "label.field.wide",
        {},
        element("span", {}, "Moment"),
        element("input", {
          type: "range",
          min: 0,
          max: result.time.length - 1,
          value: node,
          onChange: ({ target }) => update(choice, { node: target.valueAsNumber }),
        }),
      ),
    ),
    chart({ key: "plane", title: `${names[1]} against ${names[0]}`, sources: [result, key, image] }, plotOf),
    hint(
      image
        ? "What is shaded breaks a bound or a constraint at that moment, with the other variables as they are then."
        : "What is shaded breaks a bound at that moment.",
    ),
    problemAt(choice.form),
  );
}

export const plane = (run, other) =>
  Object.keys(variablesOf(run.job.result)).length > 1 && [heading("Two variables"), element(Plane, { run, other })];
