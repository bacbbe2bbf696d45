// Saying which column of a data set holds which of a system's variables.
import { field, pointerTo, row, select } from "./form.js";
import { sensorsOf } from "./readings.js";
import { namesOf } from "./workspace.js";

const LIKELY_TIME = /^(time|date|year|month|day|hour|minute|sec)/i;

/** As the daemon matches them: exactly, and then ignoring case if that leaves one. */
function columnCalled(headers, name) {
  const alike = headers.filter((header) => header.toLowerCase() === name.toLowerCase());
  return alike.includes(name) ? name : alike.length === 1 ? alike[0] : undefined;
}

/** A select at /columns/NAME for the time, the trajectory, and each variable. */
export function columnFields(system, dataset) {
  const variables = [
    ...namesOf(system.states).map((name) => ({ name, label: `State ${name}`, none: "not measured" })),
    ...[...Object.keys(system.outputs ?? {}), ...(system.algebraic ?? []).map(({ name }) => name)]
      .map((name) => ({ name, label: `Output ${name}`, none: "not measured" })),
    ...namesOf(system.controls).map((name) => ({ name, label: `Control ${name}`, none: "choose…" })),
    ...Object.keys(system.inputs ?? {}).map((name) => ({ name, label: `Input ${name}`, none: "its default" })),
  ];
  const names = new Set(["t", ...namesOf(variables)]);
  const signals = [...dataset.columns, ...sensorsOf(dataset).keys()];
  // A column that is exactly one variable's name is not another's, as with T and t.
  const matchOf = (name) =>
    columnCalled(signals.filter((header) => header === name || !names.has(header)), name);
  const isDiscrete = system.time === "discrete";
  const likelyTime = Object.keys(dataset.origins)[0] ?? dataset.columns.find((header) =>
    LIKELY_TIME.test(header) && !variables.some(({ name }) => matchOf(name) === header));
  const roles = [
    { name: "t", label: "Time", none: isDiscrete ? "a step per row" : "choose…",
      match: matchOf("t") ?? matchOf("time"), suggestion: isDiscrete ? undefined : likelyTime },
    ...[...variables, { name: "trajectory", label: "Trajectory", none: "all one" }].map((role) =>
      ({ ...role, match: matchOf(role.name) })),
  ];
  // The daemon would use a matching column even if none were named, so then "none" is not on offer.
  return row(roles.map(({ name, label, none, match, suggestion }) => field(label,
    select(pointerTo("columns", name), [...(match ? [] : [["", none]]),
      ...(name === "t" || name === "trajectory" ? dataset.columns : signals)], match ?? suggestion),
    "medium")));
}
