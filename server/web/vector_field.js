// A model's vector field beside the equations': a curve for one state, and arrows in a plane of two for more.
import { call, pathOf } from "./api.js";
import { chart, colour } from "./charts.js";
import { element, fill, hint } from "./dom.js";
import { field, numberInput, pointerTo, readForm, row, select } from "./form.js";
import { attempt } from "./problems.js";
import { pointsOf, summarise } from "./series.js";
import { namesOf } from "./workspace.js";

const CURVE_POINTS = 101;
const ARROWS_ACROSS = 15;
const MARGIN = 0.1; // of the predicted range, on each side
const PATH_POINTS = 2000;
const SOURCES = [{ key: "model", tone: "accent" }, { key: "equations", tone: "faint" }];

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

/** A Chart.js plugin. Lengths go as the square root of the speed, so that slow regions keep their direction. */
function arrowPlugin(layers) {
  return {
    id: "arrows",
    beforeDatasetsDraw(plot) {
      const { ctx: context, chartArea: { width, height }, scales: { x, y } } = plot;
      const inPixels = ({ dx, dy }) => [dx * width / (x.max - x.min), -dy * height / (y.max - y.min)];
      const speedOf = (arrow) => Math.hypot(...inPixels(arrow));
      const fastest = summarise(...layers.map(({ arrows }) => arrows.map(speedOf))).max;
      const longest = 1.1 * Math.min(width, height) / ARROWS_ACROSS;
      context.save();
      context.lineWidth = 1.25;
      for (const { arrows, tone } of layers.filter((_, index) => plot.isDatasetVisible(index)).reverse()) {
        context.strokeStyle = colour(tone);
        context.beginPath();
        for (const arrow of arrows) {
          const [right, down] = inPixels(arrow);
          drawArrow(context, x.getPixelForValue(arrow.x), y.getPixelForValue(arrow.y), Math.atan2(down, right),
            longest * Math.sqrt(speedOf(arrow) / fastest));
        }
        context.stroke();
      }
      context.restore();
    },
  };
}

const sourcesIn = (result) => SOURCES.filter(({ key }) => result[key]);

function curvePlot(result, [name], isDiscrete) {
  return {
    title: isDiscrete ? `Next ${name}` : `d${name}/dt`,
    curves: sourcesIn(result).map(({ key, tone }) =>
      ({ label: key, tone, dashed: key === "equations", points: pointsOf(result.points[name], result[key][name]) })),
    x: { title: name },
    legend: true,
  };
}

function arrowPlot(result, [across, up], isDiscrete, grid, { states }) {
  const layers = sourcesIn(result).map(({ key, tone }) => {
    const change = (name, i) => (result[key][name][i] ?? NaN) - (isDiscrete ? result.points[name][i] : 0);
    const arrows = result.points[across].map((x, i) =>
      ({ x, y: result.points[up][i], dx: change(across, i), dy: change(up, i) }));
    return { label: key, tone, arrows, points: [] };
  });
  const stride = Math.ceil(states[across].length / PATH_POINTS);
  const path = states[across].flatMap((x, i) => (i % stride ? [] : [{ x, y: states[up][i] }]));
  const axis = (name) => {
    const { min, max } = grid[name];
    const room = (max - min) / ARROWS_ACROSS / 2;
    return { title: name, min: min - room, max: max + room };
  };
  return {
    title: `${up} against ${across}`,
    curves: [...layers, { label: "prediction", points: path, tone: "second", thin: true }],
    x: axis(across),
    y: axis(up),
    plugins: [arrowPlugin(layers)],
  };
}

/** The field where `trajectories` went, with all else held at its mean. `measured(name)` is a control's column. */
export function vectorField(system, model, trajectories, measured) {
  const states = namesOf(system.states);
  const summaries = new Map([
    ...states.map((name) => [name, summarise(trajectories.flatMap((trajectory) => trajectory.states[name]))]),
    ...namesOf(system.controls).map((name) => [name, summarise(measured(name))]),
  ]);
  const pickers = states.slice(0, 2).map((name) => select(null, states, name));
  const held = new Map([...summaries].map(([name, { mean }]) =>
    [name, numberInput(pointerTo("grid", name), { value: Number(mean.toPrecision(4)), required: true })]));
  const settings = row(
    states.length > 1 && pickers.map((picker, index) => field(["Across", "Up"][index], picker)),
    [...held].map(([name, input]) => field(`${name} held at`, input)));
  const picture = element("div");
  const node = element("div.vector-field", {}, element("h3", {}, "Vector field"),
    states.length > 2 && hint("A slice through the state space. The other states are held, at first at their means."),
    settings, picture);
  let latest = 0;

  async function draw() {
    const turn = ++latest;
    const axes = pickers.map((picker) => picker.value);
    for (const [name, input] of held) input.closest("label").hidden = input.disabled = axes.includes(name);
    const { grid } = readForm(settings, { grid: Object.fromEntries(axes.map((name) =>
      [name, { ...rangeAround(summaries.get(name)), points: axes.length === 1 ? CURVE_POINTS : ARROWS_ACROSS }])) });
    const result = await call("POST", pathOf("vector_field"), { body: { system: system.id, model, grid } });
    const plotOf = axes.length === 1 ? curvePlot : arrowPlot;
    if (turn === latest) fill(picture, chart(plotOf(result, axes, system.time === "discrete", grid, trajectories[0])));
  }

  settings.addEventListener("change", ({ target }) => {
    const other = pickers.includes(target) && pickers.find((picker) => picker !== target);
    if (other && other.value === target.value) other.value = states.find((name) => name !== target.value);
    attempt(node, draw);
  });
  attempt(node, draw);
  return node;
}
