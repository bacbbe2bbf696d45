// A model's free run, drawn over the data that it should match.
import { chart, chartGrid } from "./charts.js";
import { element, facts, fill, hint } from "./dom.js";
import { field, row, select } from "./form.js";
import { formatCount } from "./format.js";
import { readingsOf } from "./readings.js";
import { rmseFacts } from "./results.js";
import { pointsOf } from "./series.js";

/** `[label, rows]` for each trajectory, in the order of their first rows, as the daemon has them. */
function rowsByTrajectory({ data, rows }, header) {
  const groups = new Map();
  for (let index = 0; index < rows; index++) {
    const label = header ? data[header][index] : "";
    if (!groups.has(label)) groups.set(label, []);
    groups.get(label).push(index);
  }
  return [...groups];
}

function comparisonCharts({ time, states, outputs }, measured) {
  return Object.entries({ ...states, ...outputs }).map(([name, predicted]) => {
    const data = measured(name, time);
    return chart({
      title: name,
      note: data ? "" : "not measured",
      curves: [
        { label: "prediction", points: pointsOf(time, predicted) },
        ...(data ? [{ label: "data", points: data, tone: "second", dots: true }] : []),
      ],
      x: { title: "time" },
      legend: true,
    });
  });
}

/** `columns` gives the header of each variable that has one. */
export function predictionAgainstData({ trajectories, rmse, warmup }, dataset, columns) {
  const groups = rowsByTrajectory(dataset, columns.trajectory);
  const picker = select(null, groups.map(([label], index) => [String(index), String(label)]));
  const charts = chartGrid();
  const draw = () => {
    const [, rows] = groups[picker.selectedIndex];
    // The data has rows that the prediction lacks: other sensors', and those before a control is known.
    const measured = (name, time) => {
      const values = readingsOf(dataset, columns, name);
      if (!values) return null;
      const own = columns.t ? rows.filter((index) => Number.isFinite(values[index])) : rows.slice(-time.length);
      return own.length ? pointsOf(columns.t ? own.map((index) => dataset.data[columns.t][index]) : time,
        own.map((index) => values[index])) : null;
    };
    fill(charts, comparisonCharts(trajectories[picker.selectedIndex], measured));
  };
  picker.addEventListener("change", draw);
  draw();
  return element("div.prediction", {},
    facts(rmseFacts(rmse)),
    hint(`The model runs freely, from a start that is fitted to a warm-up of ${formatCount(warmup, "row")}.`),
    groups.length > 1 && row(field("Trajectory", picker, "medium")),
    charts);
}
