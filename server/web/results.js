// The results of jobs, by type.
import { download } from "./api.js";
import { chart, chartGrid } from "./charts.js";
import { badge, button, disclosure, element, facts, hint, notice, table } from "./dom.js";
import { formatDuration, formatNumber } from "./format.js";
import { attempt, sentence } from "./problems.js";
import { controlCurve, pointsOf, summarise } from "./series.js";

const TYPES_WITH_CSV = ["plan", "simulate", "closed_loop", "predict"];
const MOST_LISTED_ROWS = 12;
const NEAR_BOUND = 2; // in ranges of the curve: a bound farther off would flatten it

const optionalNumber = (value, digits) => (value === undefined ? undefined : formatNumber(value, digits));

const modelLink = (id) => element("a", { href: `#/models/${encodeURIComponent(id)}` }, id);

function boundsNote({ min, max }) {
  if (min === undefined) return max === undefined ? "" : `at most ${formatNumber(max, 4)}`;
  return max === undefined ? `at least ${formatNumber(min, 4)}` : `${formatNumber(min, 4)} to ${formatNumber(max, 4)}`;
}

function variableChart(name, role, curve, time, bounds = {}, estimate = undefined) {
  const { min, max } = summarise(curve.points.map((point) => point.y));
  const reach = NEAR_BOUND * (max - min || Math.abs(max));
  const lines = [["min", bounds.min], ["max", bounds.max]]
    .filter(([, y]) => y >= min - reach && y <= max + reach)
    .map(([label, y]) => ({ label, points: [{ x: time[0], y }, { x: time.at(-1), y }], tone: "bound", dashed: true }));
  const estimates = estimate ? [{ label: "estimate", points: estimate, tone: "second", thin: true }] : [];
  return chart({
    title: name,
    note: [role, boundsNote(bounds)].filter(Boolean).join(", "),
    curves: [{ label: name, tone: role === "control" ? "second" : "accent", ...curve }, ...estimates, ...lines],
    x: { title: "time" },
    legend: estimates.length > 0,
  });
}

/** A chart for each state, output and control, with the system's bounds if that is known. A closed loop's estimates
 * go with the plant's variables of the same names. */
function trajectoryCharts({ time, states, outputs, controls, estimates = {}, disturbances }, system) {
  const variables = [...system?.states ?? [], ...system?.controls ?? []];
  const line = (xs, ys) => ({ points: pointsOf(xs.slice(0, ys.length), ys) });
  const estimateOf = (name) => (Object.hasOwn(estimates, name) ? line(time, estimates[name]).points : undefined);
  const charts = (series = {}, role, curveOf, findEstimate) => Object.entries(series).map(([name, values]) =>
    variableChart(name, role, curveOf(time, values), time, variables.find((variable) => variable.name === name),
      findEstimate?.(name)));
  const hidden = Object.entries(estimates).filter(([name]) => !Object.hasOwn({ ...states, ...outputs }, name));
  return chartGrid(charts(states, "state", line, estimateOf), charts(outputs, "output", line, estimateOf),
    charts(controls, "control", controlCurve), charts(Object.fromEntries(hidden), "estimate", line),
    charts(disturbances, "disturbance", line));
}

const dataRangeNote = ({ limited_by_data: names = [] }) =>
  names.length > 0 && notice(`The range of the model's training data held back ${names.join(", ")}.`);

const limitName = ({ kind, limit }) =>
  (kind.endsWith("constraint") ? limit : `the ${kind.replace("_", " ")} of ${limit}`);

const gaveWayNote = (entry) => notice(`A soft limit gave way: ${limitName(entry)}, `,
  `by ${formatNumber(-entry.margin, 3)} at t = ${formatNumber(entry.time)}.`);

const marginTable = (margins) => table("Margins", ["Limit", "Kind", "Least margin", "At time"],
  margins.map(({ limit, kind, margin, time }) =>
    [limit, kind.replace("_", " "), formatNumber(margin, 3), formatNumber(time)]));

const phaseTable = (phases) => table("Phases", ["Phase", "Start", "End"],
  phases.map(({ name, start, end }) => [name, formatNumber(start), formatNumber(end)]));

function planResult(plan, system) {
  return [
    facts({
      Status: badge(plan.status),
      Cost: formatNumber(plan.cost, 6),
      "Lower bound": optionalNumber(plan.lower_bound, 6),
      Penalty: optionalNumber(plan.penalty),
      Horizon: formatNumber(plan.horizon),
      Steps: plan.time && plan.time.length - 1,
      "Checked cost": optionalNumber(plan.check?.cost, 6),
      "Step error": optionalNumber(plan.check?.step_error, 2),
      Violation: optionalNumber(plan.check?.violation, 2),
      Iterations: plan.iterations,
      "Solved in": formatDuration(plan.solve_ms),
    }),
    plan.reason && notice(sentence(plan.reason)),
    dataRangeNote(plan),
    plan.gave_way?.map(gaveWayNote),
    plan.parameters && parameterTable(plan),
    plan.time && trajectoryCharts(plan, system),
    plan.phases && phaseTable(plan.phases),
    plan.margins && disclosure("Margins", marginTable(plan.margins)),
  ];
}

const closedLoopResult = (run) => [
  facts({
    Cost: optionalNumber(run.cost, 6),
    Violation: optionalNumber(run.violation, 2),
    Steps: Object.entries(run.statuses).map(([status, count]) => `${count} ${status.replace("_", " ")}`).join(", "),
  }),
  dataRangeNote(run),
  trajectoryCharts(run),
];

const simulationResult = (run) => [
  facts({
    Status: run.status && badge(run.status),
    Cost: optionalNumber(run.cost, 6),
    "Checked cost": optionalNumber(run.check?.cost, 6),
    Error: optionalNumber(run.check?.error, 2),
  }),
  run.reason && notice(sentence(run.reason)),
  trajectoryCharts(run),
];

export const rmseFacts = (rmse) => Object.fromEntries(Object.entries(rmse ?? {}).map(([name, value]) =>
  [`RMSE of ${name}`, value === null ? "blew up" : formatNumber(value, 3)]));

/** `steps` are `{iteration, training, validation}`. */
export function lossPlot(steps) {
  const iterations = steps.map((step) => step.iteration);
  const curve = (label, tone) =>
    ({ label, tone, points: pointsOf(iterations, steps.map((step) => (step[label] > 0 ? step[label] : null))) });
  const validation = curve("validation", "second");
  return {
    title: "Loss",
    note: "it jumps where the model is asked to predict further",
    curves: [curve("training", "accent"), ...(validation.points.length ? [validation] : [])],
    x: { title: "iteration" },
    y: { type: "logarithmic" },
  };
}

export function parameterTable({ parameters, standard_errors: errors }) {
  const row = (label, value, error) => [label, formatNumber(value, 6), ...(errors ? [formatNumber(error, 2)] : [])];
  const rows = Object.entries(parameters).flatMap(([name, value]) => (Array.isArray(value) ?
    value.map((own, i) => row(`${name}, trajectory ${i + 1}`, own, errors?.[name]?.[i])) :
    [row(name, value, errors?.[name])]));
  return table("Parameters", ["Parameter", "Value", ...(errors ? ["Standard error"] : [])], rows);
}

const percent = (value) => `${formatNumber(value, 3)}%`;

const fitFacts = ({ fit_percent: fit = {}, baseline = {} }) => Object.fromEntries(Object.entries(fit).map(([name, value]) =>
  [`Fit of ${name}`, percent(value) + (Object.hasOwn(baseline, name) ? ` (linear: ${percent(baseline[name])})` : "")]));

function rowsNote(words, rows = []) {
  const more = rows.length > MOST_LISTED_ROWS ? ` and ${rows.length - MOST_LISTED_ROWS} more` : "";
  return rows.length > 0 && hint(`${words} ${rows.slice(0, MOST_LISTED_ROWS).join(", ")}${more}.`);
}

function trainingResult(training) {
  const listed = (names, describe) => names?.length > 0 && describe(names.join(", "));
  return [
    facts({
      Status: badge(training.status),
      ...fitFacts(training),
      ...rmseFacts(training.rmse),
      Loss: optionalNumber(training.loss, 3),
      Iterations: training.iterations,
      Integrator: training.integrator,
      Rows: training.rows?.toLocaleString("en"),
      Model: modelLink(training.model),
    }),
    training.reason && notice(sentence(training.reason)),
    rowsNote("Outliers were left out, in rows", training.outliers),
    rowsNote("Further sittings begin at rows", training.gaps?.filter(({ kind }) => kind === "sitting").map(({ row }) => row)),
    listed(training.unidentifiable, (names) => notice(`The data cannot determine ${names}. Fit fewer parameters.`)),
    listed(training.hidden, (names) => hint(`Not measured, so estimated: ${names}.`)),
    listed(training.ignored_columns, (names) => hint(`Columns not used: ${names}.`)),
    chartGrid(chart(lossPlot(training.loss_curve ?? [])), training.parameters && parameterTable(training)),
  ];
}

const predictionResult = ({ rmse, trajectories }) => [
  facts({ ...rmseFacts(rmse), Trajectories: trajectories.length }),
  trajectories.length > 1 && hint("This is the first trajectory. The download has them all."),
  trajectoryCharts(trajectories[0]),
];

const RESULTS = {
  plan: planResult,
  simulate: simulationResult,
  closed_loop: closedLoopResult,
  train: trainingResult,
  predict: predictionResult,
  sample: (sample) => facts({ "Data set": sample.dataset, Rows: sample.rows, "Cut short": sample.cut_short }),
  vector_field: (field) => facts({ ...rmseFacts(field.rmse), Points: Object.values(field.points)[0].length }),
};

/** `system` is optional: a job does not record its own. */
export const resultOf = (job, system) => [
  job.result.warnings?.map((warning) => notice(sentence(warning))),
  RESULTS[job.type]?.(job.result, system),
];

export function downloadButtons(job, root) {
  const formats = job.result && TYPES_WITH_CSV.includes(job.type) ? ["csv", "json"] : ["json"];
  return formats.map((format) =>
    button(`Download ${format.toUpperCase()}`, () => attempt(root, () => download("jobs", job.id, format))));
}
