// Saying what a log's columns are: by their roles, or by which of a system's variables each holds.
import { chart } from "./charts.js";
import { element, hint, row } from "./dom.js";
import { field, group, picker } from "./form.js";
import { withSignals } from "./readings.js";
import { pointsOf } from "./series.js";
import { redraw, state, update } from "./state.js";
import { namesOf, outputNames } from "./systems.js";
import { pointerTo } from "./values.js";

const MOST_PLOTTED = 12; // besides those that are ticked
const MOST_RUNS_PLOTTED = 50;
const TAIL = 0.02,
  FAR = 10; // without that share at each end, a signal would have over ten times the room

// By the field of a request that lists them.
const ROLES = { controls: "Control", measured: "Measured", inputs: "Input" };

/** Leaves a sensor's codes, such as -999, to run off the chart, since they would flatten the signal. */
function usualRange(values) {
  const sorted = Float64Array.from(values.filter(Number.isFinite)).sort(),
    tail = Math.floor(TAIL * sorted.length);
  const low = sorted[tail],
    high = sorted.at(-1 - tail),
    span = high - low;
  return span > 0 && sorted.at(-1) - sorted[0] > FAR * span ? { min: low - span / 4, max: high + span / 4 } : {};
}

function signalPlot(dataset, name) {
  const { data, rows, time, trajectory } = dataset,
    values = dataset.signals.get(name)();
  const runs = Map.groupBy(Array(rows).keys(), (index) => (trajectory ? data[trajectory][index] : name));
  return {
    y: usualRange(values),
    curves: [...runs].slice(0, MOST_RUNS_PLOTTED).map(([label, indices]) => ({
      label: String(label),
      points: pointsOf(
        indices.map((index, k) => (time ? data[time][index] : k)),
        indices.map((index) => values[index]),
      ),
      style: "thin",
      unlisted: runs.size > 1,
    })),
  };
}

function roleBoxes(name) {
  const { roles } = state.data;
  return Object.entries(ROLES).map(([role, label]) =>
    field({}, label, null, {
      kind: "flag",
      cell: [{ ticked: roles.get(name) === role }, "ticked"],
      "aria-label": `${name}: ${label}`,
      onChange({ target }) {
        roles.set(name, target.checked && role);
        redraw();
      },
    }),
  );
}

/** Each signal plotted; and if `withRoles`, boxes to tick. */
export function signalList(dataset, withRoles) {
  const signal = (name, index) =>
    element(
      "div.signal",
      { key: name },
      index < MOST_PLOTTED || state.data.roles.get(name)
        ? chart({ title: name, sources: [dataset] }, () => signalPlot(dataset, name))
        : element("b", {}, name),
      withRoles && element("div.roles", {}, roleBoxes(name)),
    );
  return [
    withRoles &&
      hint(
        "Tick what you set as Control, and what the model should predict as Measured. " +
          "An Input, such as the weather, acts on the plant but is not yours to set.",
      ),
    element("div.signals", {}, [...dataset.signals.keys()].map(signal)),
    hint(dataset.time ? `Plotted against ${dataset.time}.` : "No column of times was found, so each row is a step."),
  ];
}

export const timePicker = (dataset) =>
  picker(
    "Time",
    dataset.time ?? "",
    [...(dataset.time && dataset.time !== state.data.time ? [] : [["", "as found"]]), ...dataset.numeric],
    (time) => update(state.data, { time, dataset: withSignals(dataset, time) }),
  );

/** The members of a request that the ticks spell. The time is named, so that the daemon takes the one plotted. */
export const tickedColumns = (dataset) => ({
  ...(dataset.time && { columns: { t: dataset.time } }),
  ...Object.fromEntries(
    Object.keys(ROLES).map((role) => [
      role,
      [...dataset.signals.keys()].filter((name) => state.data.roles.get(name) === role),
    ]),
  ),
});

/** As the daemon matches them: exactly, and then ignoring case if that leaves one. */
function columnCalled(headers, name) {
  const alike = headers.filter((header) => header.toLowerCase() === name.toLowerCase());
  return alike.includes(name) ? name : alike.length === 1 ? alike[0] : undefined;
}

/** For the time, the trajectory and each variable: `{name, label, choices, header}`. A choice that was made for an
 * earlier log stands if this one has that column. */
function matchesOf(form, system, dataset) {
  const described = (kind, none) => (name) => ({ name, label: `${kind} ${name}`, none });
  const variables = [
    ...namesOf(system.states).map(described("State", "not measured")),
    ...outputNames(system).map(described("Output", "not measured")),
    ...namesOf(system.controls).map(described("Control", "choose…")),
    ...Object.keys(system.inputs ?? {}).map(described("Input", "its default")),
  ];
  const names = new Set(["t", ...namesOf(variables)]);
  const headers = [...new Set([...dataset.columns, ...dataset.signals.keys()])];
  // A column that is exactly one variable's name is not another's, as with T and t.
  const matchOf = (name) =>
    columnCalled(
      headers.filter((header) => header === name || !names.has(header)),
      name,
    );
  const isDiscrete = system.time === "discrete";
  const isFree = !isDiscrete && !variables.some(({ name }) => matchOf(name) === dataset.time);
  return [
    {
      name: "t",
      label: "Time",
      none: isDiscrete ? "a step per row" : "choose…",
      match: matchOf("t") ?? matchOf("time"),
      likely: isFree ? dataset.time : undefined,
    },
    ...[...variables, { name: "trajectory", label: "Trajectory", none: "all one" }].map((each) => ({
      ...each,
      match: matchOf(each.name),
    })),
  ].map(({ name, label, none, match, likely }) => {
    // The daemon would use a matching column even if none were named, so then "none" is not on offer.
    const choices = [...(match ? [] : [["", none]]), ...headers],
      chosen = form.texts[pointerTo("columns", name)];
    const stands = chosen === "" ? !match : headers.includes(chosen);
    return { name, label, choices, header: stands ? chosen : (match ?? likely ?? "") };
  });
}

export const matchedColumns = (form, system, dataset) =>
  Object.fromEntries(
    matchesOf(form, system, dataset)
      .filter(({ header }) => header)
      .map(({ name, header }) => [name, header]),
  );

/** The choices are kept in `columns`, and their problems are those of `form`. */
export const columnFields = (form, columns, system, dataset) =>
  group(
    form,
    { legend: "Columns", pointer: "/dataset" },
    row(
      matchesOf(columns, system, dataset).map(({ name, label, choices, header }) => {
        const pointer = pointerTo("columns", name);
        return field(form, label, pointer, { cell: [columns.texts, pointer], choices, value: header, size: "medium" });
      }),
    ),
  );
