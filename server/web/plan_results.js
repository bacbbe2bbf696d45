// The results of plans, simulations and closed loops.
import { badge, facts, heading, notices, table } from "./dom.js";
import { parameterTable } from "./fit_results.js";
import { formatDuration, formatNumber, inWords, optionalNumber } from "./format.js";
import { marginCharts, motionCharts } from "./motion_charts.js";
import { plane } from "./plane.js";
import { latentStates } from "./systems.js";

const dataRangeNote = ({ limited_by_data: names = [] }) =>
  names.length > 0 && `the range of the model's training data held back ${names.join(", ")}`;

const limitName = ({ kind, limit }) => (kind.endsWith("constraint") ? limit : `the ${inWords(kind)} of ${limit}`);

const gaveWayNote = (entry) =>
  `a soft limit gave way: ${limitName(entry)}, by ${formatNumber(-entry.margin, 3)} at t = ${formatNumber(entry.time)}`;

const marginTable = (margins) =>
  table("Margins", margins, {
    Limit: ({ limit }) => limit,
    Kind: ({ kind }) => inWords(kind),
    "Least margin": ({ margin }) => formatNumber(margin, 3),
    "At time": ({ time }) => formatNumber(time),
    "In scenario": ({ scenario }) => (scenario === undefined ? null : scenario + 1),
  });

const phaseTable = (phases) =>
  table("Phases", phases, {
    Phase: ({ name }) => name,
    Start: ({ start }) => formatNumber(start),
    End: ({ end }) => formatNumber(end),
  });

/** `other` is a run to lay under it, as `{label, result}`. */
export function planResult(run, other) {
  const plan = run.job.result;
  return [
    facts({
      Status: badge(plan.status),
      Cost: formatNumber(plan.cost, 6),
      "Lower bound": optionalNumber(plan.lower_bound, 6),
      Penalty: optionalNumber(plan.penalty),
      Horizon: formatNumber(plan.horizon),
      Steps: plan.time.length - 1,
      Scenarios: plan.scenarios?.length,
      "Checked cost": formatNumber(plan.check.cost, 6),
      "Step error": formatNumber(plan.check.step_error, 2),
      Violation: formatNumber(plan.check.violation, 2),
      Iterations: plan.iterations,
      "Solved in": formatDuration(plan.solve_ms),
    }),
    notices([plan.reason, ...(plan.warnings ?? []), dataRangeNote(plan), ...(plan.gave_way?.map(gaveWayNote) ?? [])]),
    plan.parameters && parameterTable(plan.parameters),
    motionCharts(plan, { other, limits: run.limits, hidden: latentStates(run.system) }),
    plan.phases && [heading("Phases"), phaseTable(plan.phases)],
    plan.margins && [heading("Limits"), marginCharts(plan, other), marginTable(plan.margins)],
    plane(run, other),
  ];
}

export const statusCounts = (counts) =>
  Object.entries(counts)
    .map(([status, count]) => `${count} ${inWords(status)}`)
    .join(", ");

export function closedLoopResult({ job: { result }, limits, system }) {
  return [
    facts({
      Steps: statusCounts(result.statuses),
      Cost: formatNumber(result.cost, 6),
      Violation: formatNumber(result.violation, 2),
      "Median step": formatDuration(result.median_solve_ms),
      "Slowest step": formatDuration(result.worst_solve_ms),
    }),
    notices([...(result.warnings ?? []), dataRangeNote(result)]),
    motionCharts(result, { limits, hidden: latentStates(system) }),
  ];
}

export const simulationResult = ({ job: { result } }) => [
  facts({
    Status: result.status && badge(result.status),
    Cost: optionalNumber(result.cost, 6),
    "Checked cost": optionalNumber(result.check?.cost, 6),
    Error: optionalNumber(result.check?.error, 2),
  }),
  notices([result.reason, ...(result.warnings ?? [])]),
  motionCharts(result),
];
