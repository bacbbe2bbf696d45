// How well a model fits: a training's result, and a prediction drawn over its data.
import { TIME_AXIS, band, chart, chartGrid, level, stripes } from "./charts.js";
import { badge, disclosure, element, facts, heading, hint, notices, row, table } from "./dom.js";
import { picker } from "./form.js";
import { formatCount, formatFit, formatNumber, optionalNumber, sentence } from "./format.js";
import { pointsOf, summarise } from "./series.js";
import { update } from "./state.js";
import { own } from "./values.js";

const MOST_LISTED_ROWS = 12;
const MOST_SLICES = 5; // of a function of two arguments

/** `steps` are `{iteration, training, validation}`. */
export const lossChart = (steps) =>
  chart(
    { title: "Loss", note: "it jumps where the model is asked to predict further", sources: [steps, steps.length] },
    () => {
      const iterations = steps.map((step) => step.iteration);
      const curve = (label, tone) => ({
        label,
        tone,
        points: pointsOf(
          iterations,
          steps.map((step) => (step[label] > 0 ? step[label] : null)),
        ),
      });
      const validation = curve("validation", "second");
      return {
        curves: [curve("training", "accent"), ...(validation.points.length ? [validation] : [])],
        x: { title: "iteration" },
        y: { type: "logarithmic" },
      };
    },
  );

export function parameterTable(parameters, errors) {
  const rows = Object.entries(parameters).flatMap(([name, value]) =>
    Array.isArray(value)
      ? value.map((each, i) => ({ name: `${name}, trajectory ${i + 1}`, value: each, error: own(errors, name)?.[i] }))
      : [{ name, value, error: own(errors, name) }],
  );
  return (
    rows.length > 0 &&
    table("Parameters", rows, {
      Parameter: ({ name }) => name,
      Value: ({ value }) => formatNumber(value, 6),
      "Standard error": ({ error }) => optionalNumber(error, 2),
    })
  );
}

/** Of a training's result, a prediction or a model's `fit`. */
export function fitTable({ rmse, fit_percent: fit, baseline, test }) {
  const error = (value) => (value === null ? "blew up" : optionalNumber(value, 3));
  return (
    rmse &&
    table("Fit", Object.keys(rmse), {
      Measured: (name) => name,
      "Fit, held back": (name) => formatFit(own(test?.fit_percent, name)),
      "Linear baseline, held back": (name) => formatFit(own(test?.baseline, name)),
      "RMSE, held back": (name) => error(own(test?.rmse, name)),
      Fit: (name) => formatFit(own(fit, name)),
      "Linear baseline": (name) => formatFit(own(baseline, name)),
      RMSE: (name) => error(rmse[name]),
    })
  );
}

/** For a function of two arguments, a few slices along the first. */
export function curveChart(name, curve) {
  const {
    axes: [across, other, ...further],
    values,
    standard_errors: errors,
  } = curve;
  if (further.length > 0) return hint(`${name} has over two arguments, so it is not drawn.`);
  const edge = (sign) =>
    pointsOf(
      across,
      values.map((value, i) => value + 2 * sign * errors[i]),
    );
  const slices = () =>
    other.flatMap((at, j) =>
      j % Math.ceil(other.length / MOST_SLICES)
        ? []
        : [
            {
              label: `at ${formatNumber(at, 3)}`,
              points: pointsOf(
                across,
                values.map((line) => line[j]),
              ),
              tone: j < other.length / 2 ? "accent" : "second",
              style: j === 0 || j + Math.ceil(other.length / MOST_SLICES) >= other.length ? "line" : "thin",
            },
          ],
    );
  return chart({ title: name, note: "as it was learned", sources: [curve] }, () => ({
    curves: other
      ? slices()
      : [
          { label: name, points: pointsOf(across, values) },
          ...(errors ? band("±2 standard errors", edge(-1), edge(1)) : []),
        ],
    x: { title: other ? "first argument" : "argument" },
  }));
}

function channelCharts(name, trajectory, held) {
  const {
    time,
    states,
    outputs,
    bands,
    data: { measured, outliers },
  } = trajectory;
  const predicted = own(states, name) ?? outputs[name],
    values = measured[name],
    left = new Set(outliers[name]);
  const kept = () => values.map((value, i) => (left.has(i) ? null : value));
  const heldBack = (label) =>
    stripes(held?.time.length > 0 ? [{ name: label, start: held.time[0], end: held.time.at(-1), shaded: true }] : []);
  const edges = own(bands?.with_noise, name),
    baseline = own(held?.baseline, name);
  const fit = () => {
    const curves = [
      { label: "data", points: pointsOf(time, kept()), tone: "second", style: "dots" },
      { label: "model", points: pointsOf(time, predicted) },
      ...(baseline
        ? [{ label: "linear baseline", points: pointsOf(held.time, baseline), tone: "third", style: "dashed" }]
        : []),
      ...(edges ? band("95% band", pointsOf(time, edges.low), pointsOf(time, edges.high)) : []),
    ];
    return {
      curves: [
        ...curves,
        ...outlierCurve(
          curves,
          [...left].map((i) => ({ x: time[i], y: values[i] })),
        ),
      ],
      underlay: heldBack("held back"),
    };
  };
  const residuals = () => ({
    curves: [
      {
        label: "residual",
        style: "dots",
        points: pointsOf(
          time,
          kept().map((value, i) => (value === null || predicted[i] === null ? null : value - predicted[i])),
        ),
      },
      level("zero", 0, time[0], time.at(-1)),
    ],
    x: TIME_AXIS,
    underlay: heldBack(""),
  });
  return element(
    "div.channel",
    { key: name },
    chart({ title: name, sources: [trajectory] }, fit),
    chart({ title: `Residuals of ${name}`, note: "data less model", sources: [trajectory] }, residuals),
  );
}

/** An outlier far off would flatten the rest, so it is drawn at the edge. */
function outlierCurve(curves, points) {
  if (points.length === 0) return [];
  const { min, max } = summarise(...curves.map((curve) => curve.points.map(({ y }) => y)));
  const near = points.map(({ x, y }) => ({ x, y: Math.min(Math.max(y, min), max) }));
  return [{ label: "outliers, left out", points: near, tone: "bad", style: "crosses" }];
}

/** `tests` are a training's `test_trajectories`. */
function predictionCharts(run, tests) {
  const {
      job: {
        result: { trajectories },
      },
      choices,
    } = run,
    index = choices.trajectory ?? 0;
  const trajectory = trajectories[index],
    { time, states, outputs, data } = trajectory;
  const plain = (series, note, stepped) =>
    Object.entries(series).map(([name, values]) =>
      chart({ title: name, note, sources: [trajectory] }, () => ({
        curves: [{ label: name, points: pointsOf(time, values), stepped }],
        x: TIME_AXIS,
      })),
    );
  const unmeasured = Object.entries({ ...states, ...outputs }).filter(([name]) => !own(data?.measured, name));
  const others = chartGrid(
    plain(data?.controls ?? {}, "as logged", true),
    plain(Object.fromEntries(unmeasured), "predicted"),
  );
  return [
    trajectories.length > 1 &&
      row(
        picker(
          "Shown trajectory",
          String(index),
          trajectories.map(({ label }, i) => [String(i), String(label ?? i + 1)]),
          (picked) => update(choices, { trajectory: Number(picked) }),
        ),
      ),
    data && Object.keys(data.measured).map((name) => channelCharts(name, trajectory, tests?.[index])),
    data ? disclosure({ title: "Controls, and what was not measured" }, others) : others,
  ];
}

const verdictOf = ({ report }) => report && hint(`${sentence(report.verdict)}.`);

export function predictionResult(run) {
  const { result } = run.job;
  return [
    notices(result.warnings),
    fitTable(result),
    hint(`The model runs freely, from a start that is fitted to ${formatCount(result.warmup, "row")}.`),
    verdictOf(result),
    predictionCharts(run),
  ];
}

function rowsNote(words, rows = []) {
  const more = rows.length > MOST_LISTED_ROWS ? ` and ${rows.length - MOST_LISTED_ROWS} more` : "";
  return rows.length > 0 && hint(`${words} ${rows.slice(0, MOST_LISTED_ROWS).join(", ")}${more}.`);
}

/** `prediction` is the run of its model along the whole log, if there is one. */
export function trainingResult(training, prediction) {
  const { test, selection, functions = {}, loss_curve: losses = [] } = training;
  const listed = (names, describe) => names?.length > 0 && describe(names.join(", "));
  return [
    facts({
      Status: badge(training.status),
      "Rows fitted": training.rows?.toLocaleString("en"),
      "Rows held back": test?.rows.toLocaleString("en"),
      Loss: optionalNumber(training.loss, 3),
      Iterations: training.iterations,
      States: training.system?.states.length,
    }),
    notices([
      training.reason,
      ...(training.warnings ?? []),
      selection?.kept === "linear" && "no network did better than the linear model, so that is what you get",
      listed(training.unidentifiable, (names) => `the data cannot determine ${names}; fit fewer parameters`),
    ]),
    fitTable(training),
    training.rmse && hint("A fit of 100% follows the data exactly, in a free run; a constant scores 0%."),
    verdictOf(training),
    rowsNote("Outliers were left out, in rows", training.outliers),
    rowsNote(
      "Further sittings begin at rows",
      training.gaps?.filter(({ kind }) => kind === "sitting").map((gap) => gap.row),
    ),
    !training.system && listed(training.hidden, (names) => hint(`Not measured, so estimated: ${names}.`)),
    listed(training.ignored_columns, (names) => hint(`Columns not used: ${names}.`)),
    training.parameters && parameterTable(training.parameters, training.standard_errors),
    prediction && predictionCharts(prediction, training.test_trajectories),
    Object.keys(functions).length > 0 && [
      heading("Learned curves"),
      chartGrid(Object.entries(functions).map(([name, curve]) => curveChart(name, curve))),
    ],
    losses.length > 1 && disclosure({ title: "Loss by iteration" }, lossChart(losses)),
  ];
}
