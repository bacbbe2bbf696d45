// A model's vector field beside the equations': a curve for one state, and arrows in a plane of two for more.
import { post } from "./api.js";
import { chart, colour } from "./charts.js";
import { element, heading, row } from "./dom.js";
import { attempt, formOf, numberField, picker, readForm } from "./form.js";
import { pathOfPoints, pointsOf, summarise } from "./series.js";
import { newForm, update } from "./state.js";
import { namesOf } from "./systems.js";
import { pointerTo } from "./values.js";

const CURVE_POINTS = 101;
const ARROWS_ACROSS = 15;
const MARGIN = 0.1; // of the predicted range, on each side
const SOURCES = [
  { key: "model", tone: "accent" },
  { key: "equations", tone: "faint" },
];

function rangeAround({ min, max }) {
  const margin = MARGIN * (max - min || Math.abs(max) || 1);
  // A quantity that stays positive may well have no dynamics below zero.
  return { min: min > 0 ? Math.max(min - margin, min / 2) : min - margin, max: max + margin };
}

function drawArrow(context, x, y, angle, length) {
  const head = Math.min(5, length / 2);
  context.save();
  context.translate(x, y);
  context.rotate(angle);
  context.moveTo(-length / 2, 0);
  context.lineTo(length / 2, 0);
  context.moveTo(length / 2 - head, -head / 2);
  context.lineTo(length / 2, 0);
  context.lineTo(length / 2 - head, head / 2);
  context.restore();
}

/** An underlay. Lengths go as the square root of the speed, so that slow regions keep their direction. */
const arrowUnderlay = (layers) => (context, plot) => {
  const {
    chartArea: { width, height },
    scales: { x, y },
  } = plot;
  const inPixels = ({ dx, dy }) => [(dx * width) / (x.max - x.min), (-dy * height) / (y.max - y.min)];
  const speedOf = (arrow) => Math.hypot(...inPixels(arrow));
  const fastest = summarise(...layers.map(({ arrows }) => arrows.map(speedOf))).max;
  const longest = (1.1 * Math.min(width, height)) / ARROWS_ACROSS;
  context.lineWidth = 1.25;
  for (const { arrows, tone } of layers.filter((_, index) => plot.isDatasetVisible(index)).reverse()) {
    context.strokeStyle = colour(tone);
    context.beginPath();
    for (const arrow of arrows) {
      const [right, down] = inPixels(arrow);
      drawArrow(
        context,
        x.getPixelForValue(arrow.x),
        y.getPixelForValue(arrow.y),
        Math.atan2(down, right),
        longest * Math.sqrt(speedOf(arrow) / fastest),
      );
    }
    context.stroke();
  }
};

const sourcesIn = (result) => SOURCES.filter(({ key }) => result[key]);

const curvePlot = ({ result, axes: [name] }) => ({
  curves: sourcesIn(result).map(({ key, tone }) => ({
    label: key,
    tone,
    style: key === "equations" ? "dashed" : "line",
    points: pointsOf(result.points[name], result[key][name]),
  })),
  x: { title: name },
});

function arrowPlot({ result, axes: [across, up], grid }, isDiscrete, { states }) {
  const layers = sourcesIn(result).map(({ key, tone }) => {
    const change = (name, i) => (result[key][name][i] ?? NaN) - (isDiscrete ? result.points[name][i] : 0);
    const arrows = result.points[across].map((x, i) => ({
      x,
      y: result.points[up][i],
      dx: change(across, i),
      dy: change(up, i),
    }));
    return { label: key, tone, arrows, points: [] };
  });
  const axis = (name) => {
    const { min, max } = grid[name];
    const room = (max - min) / ARROWS_ACROSS / 2;
    return { title: name, min: min - room, max: max + room };
  };
  return {
    curves: [
      ...layers,
      { label: "prediction", points: pathOfPoints(states[across], states[up]), tone: "second", style: "thin" },
    ],
    x: axis(across),
    y: axis(up),
    underlay: arrowUnderlay(layers),
  };
}

function firstChoice({
  system,
  job: {
    result: { trajectories },
  },
}) {
  const summaryOf = (seriesIn) => (name) => [name, summarise(...trajectories.map((each) => seriesIn(each)[name]))];
  const summaries = new Map([
    ...namesOf(system.states).map(summaryOf(({ states }) => states)),
    ...namesOf(system.controls).map(summaryOf(({ data }) => data.controls)),
  ]);
  const held = [...summaries].map(([name, { mean }]) => [pointerTo("grid", name), String(Number(mean.toPrecision(4)))]);
  return { summaries, axes: namesOf(system.states).slice(0, 2), form: newForm(Object.fromEntries(held)) };
}

function VectorField({ run }) {
  const {
    system,
    request,
    job: {
      result: { trajectories },
    },
  } = run;
  const choice = (run.choices.field ??= firstChoice(run)),
    { summaries, axes, form, field } = choice;
  const evaluate = async ({ grid = {} }) => {
    const points = axes.length === 1 ? CURVE_POINTS : ARROWS_ACROSS;
    for (const name of axes) grid[name] = { ...rangeAround(summaries.get(name)), points };
    const result = await post("vector_field", { system, model: request.model, grid });
    if (choice.axes === axes) choice.field = { result, axes, grid };
  };
  React.useEffect(() => void attempt(form, () => evaluate(readForm(form.node))), [run, axes]);
  const isDiscrete = system.time === "discrete",
    [across, up] = field?.axes ?? [];
  const title = up ? `${up} against ${across}` : isDiscrete ? `Next ${across}` : `d${across}/dt`;
  const pick = (axis) => (name) =>
    update(choice, { axes: axes.includes(name) ? axes.toReversed() : axes.with(axis, name) });
  const held = [...summaries.keys()].filter((name) => !axes.includes(name));
  return element(
    "div.plane",
    {},
    formOf(
      form,
      evaluate,
      row(
        axes.length > 1 &&
          ["Across", "Up"].map((label, axis) => picker(label, axes[axis], namesOf(system.states), pick(axis))),
        held.map((name) =>
          numberField(form, `${name} held at`, pointerTo("grid", name), undefined, { required: true }),
        ),
        held.length > 0 && element("button", { type: "submit" }, "Redraw"),
      ),
    ),
    field &&
      chart({ key: "field", title, sources: [field] }, () =>
        up ? arrowPlot(field, isDiscrete, trajectories[0]) : curvePlot(field),
      ),
  );
}

/** The field where a prediction went, with all else held, at first at its mean. */
export const vectorField = (run) => [heading("Vector field"), element(VectorField, { run })];
