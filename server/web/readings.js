// The signals of a data set, for choosing among them. What a model makes of them comes from the daemon.

const MOST_SENSORS = 200; // a column with more labels holds notes
const RISES_PER_FALL = 3; // as in trajectories of four rows; noise has about 1
const LIKELY_TIME = /^(t$|time|date|year|month|day|hour|minute|sec|elapsed)/i;
const VALUE_HEADER = /^[^a-z]*(value|varvalue|reading|wert|messwert|valeur|valor|valore|waarde)(?![a-z])/i;

const isTrajectory = (header) => header.toLowerCase() === "trajectory";

/** In a long-format log: for each sensor, the header of the column of labels in which it stands. */
function sensorsOf({ data, columns, not_numeric: notNumeric }) {
  const sensors = new Map();
  if (!columns.some((header) => VALUE_HEADER.test(header)) && columns.length - Object.keys(notNumeric).length > 2) {
    return sensors;
  }
  for (const header of Object.keys(notNumeric).filter((text) => !isTrajectory(text))) {
    const labels = [...new Set(data[header])].filter((label) => label && !columns.includes(label));
    if (labels.length > MOST_SENSORS || 2 * labels.length > data[header].length) continue;
    for (const label of labels) if (!sensors.has(label)) sensors.set(label, header);
  }
  return sensors;
}

const asNumber = (cell) => (typeof cell === "string" ? parseFloat(cell.replace(",", ".")) : cell);

/** A clock falls only where a trajectory begins, which tells it from a signal such as "secondary_flow". */
function mostlyRises(values) {
  const count = (sign) => values.filter((value, i) => sign * (value - values[i - 1]) > 0).length;
  return count(1) > RISES_PER_FALL * count(-1);
}

/**
 * Adds the `numeric` headers; `time` and `trajectory`, the headers of those; and `signals`: by name, a function for its
 * values. The time is `chosenTime` if there is such a column, and else the likely one.
 */
export function withSignals(dataset, chosenTime) {
  const { data, columns, origins, not_numeric: notNumeric } = dataset;
  const numeric = columns.filter((header) => !Object.hasOwn(notNumeric, header));
  const time =
    [chosenTime, "t", "time"].find((header) => numeric.includes(header)) ??
    Object.keys(origins)[0] ??
    numeric.find((header) => header !== "T" && LIKELY_TIME.test(header) && mostlyRises(data[header]));
  const plain = numeric.filter((header) => header !== time && !isTrajectory(header) && !Object.hasOwn(origins, header));
  const sensors = sensorsOf(dataset);
  const values = sensors.size > 0 && (columns.find((header) => VALUE_HEADER.test(header)) ?? plain[0]);
  const readings = ([sensor, labels]) => [
    sensor,
    () => data[labels].map((label, row) => (label === sensor ? asNumber(data[values][row]) : null)),
  ];
  const signals = new Map([
    ...plain.filter((header) => header !== values).map((header) => [header, () => data[header]]),
    ...(values ? [...sensors].map(readings) : []),
  ]);
  return { ...dataset, numeric, time, trajectory: columns.find(isTrajectory), signals };
}
