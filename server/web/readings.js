// A signal's values in a data set: a column, or in a long-format log, the rows that have its name.

const MOST_SENSORS = 200; // a column with more labels holds notes
const VALUE_HEADER = /^[^a-z]*(value|varvalue|reading|wert|messwert|valeur|valor|valore|waarde)(?![a-z])/i;

/** The header of the column of labels in which each stands. */
export function sensorsOf({ data, columns, not_numeric: notNumeric }) {
  const sensors = new Map();
  for (const header of Object.keys(notNumeric).filter((text) => text.toLowerCase() !== "trajectory")) {
    const labels = [...new Set(data[header])].filter((label) => label && !columns.includes(label));
    if (labels.length > MOST_SENSORS || 2 * labels.length > data[header].length) continue;
    for (const label of labels) if (!sensors.has(label)) sensors.set(label, header);
  }
  return sensors;
}

const asNumber = (cell) => (typeof cell === "string" ? parseFloat(cell.replace(",", ".")) : cell);

/** As the daemon chooses it: by its header, or as the one that is left. */
function valueColumn({ data, columns, origins }, used) {
  const spare = columns.filter((header) => !used.includes(header) && !Object.hasOwn(origins, header));
  return data[spare.find((header) => VALUE_HEADER.test(header)) ??
    spare.find((header) => new Set(data[header].map(asNumber).filter(Number.isFinite)).size > 1)];
}

/** A value or null for each row; undefined if the name has no header in `columns`. */
export function readingsOf(dataset, columns, name) {
  const header = columns[name];
  if (!header || dataset.columns.includes(header)) return header && dataset.data[header];
  const names = sensorsOf(dataset).get(header);
  const values = valueColumn(dataset, [names, ...Object.values(columns)]);
  return dataset.data[names].map((label, row) => (label === header ? asNumber(values[row]) : null));
}
