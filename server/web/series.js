// Arithmetic on long series, in which null is a missing value.

const BUCKETS = 600; // about a chart's width in pixels
const LEAST_SPAN = 1e-4; // of the values' size, so that rounding errors in a constant stay flat

/** `{min, max, mean, count}` of the numbers in some series. */
export function summarise(...series) {
  let min = Infinity,
    max = -Infinity,
    sum = 0,
    count = 0;
  for (const values of series) {
    for (const value of values) {
      if (!Number.isFinite(value)) continue;
      min = Math.min(min, value);
      max = Math.max(max, value);
      sum += value;
      count++;
    }
  }
  return { min, max, mean: sum / count, count };
}

export const spanOf = ({ min, max }) => Math.max(max - min, LEAST_SPAN * Math.abs(max));

/** Points to draw. A long series keeps its ends and each stretch's lowest and highest, so no spike is lost. On an
 * uneven grid, a stretch also ends once it is a pixel wide, and then keeps the step that leaves it. */
export function pointsOf(xs, ys) {
  const most = Math.max(1, Math.floor(ys.length / BUCKETS));
  const pixel = xs.reduce((sum, x, i) => sum + (i && Math.abs(x - xs[i - 1])), 0) / BUCKETS;
  const kept = new Set([0]);
  for (let start = 0, end; start < ys.length; start = end) {
    const last = Math.min(start + most, ys.length);
    for (end = start + 1; end < last && !(Math.abs(xs[end] - xs[start]) > pixel);) end++;
    let low = start,
      high = start;
    for (let i = start; i < end; i++) {
      if (ys[i] === null) continue;
      if (ys[low] === null || ys[i] < ys[low]) low = i;
      if (ys[high] === null || ys[i] > ys[high]) high = i;
    }
    kept.add(Math.min(low, high)).add(Math.max(low, high));
    if (Math.abs(xs[end] - xs[end - 1]) > pixel) kept.add(end - 1).add(end);
  }
  kept.add(ys.length - 1);
  return [...kept].filter((i) => Number.isFinite(ys[i])).map((i) => ({ x: xs[i], y: ys[i] }));
}

/** A control's points, and whether they are steps. Its length tells which hold it has. */
export function controlCurve(time, values) {
  if (values.length < time.length) return { points: pointsOf(time, [...values, values.at(-1)]), stepped: true };
  const withMidpoints = (_, i) => (time[Math.floor(i / 2)] + time[Math.ceil(i / 2)]) / 2;
  return { points: pointsOf(values.length === time.length ? time : values.map(withMidpoints), values) };
}

const PATH_POINTS = 2000;

/** Points of a path that may turn back on itself, which is thinned evenly. */
export function pathOfPoints(xs, ys) {
  const stride = Math.ceil(xs.length / PATH_POINTS);
  return xs.flatMap((x, i) => (i % stride && i < xs.length - 1 ? [] : [{ x, y: ys[i] }]));
}

/** A setting's value at a node of a plan, whether it is a number, a value per step or a series with its own times. */
export function settingAt(setting, time, node) {
  if (typeof setting === "number") return setting;
  if (Array.isArray(setting)) return setting[Math.min(node, setting.length - 1)];
  const { time: times, values, hold } = setting;
  const last = times.findLastIndex((each) => each <= time[node]);
  if (hold !== "linear" || last < 0 || last === times.length - 1) return values[Math.max(0, last)];
  const share = (time[node] - times[last]) / (times[last + 1] - times[last]);
  return values[last] + share * (values[last + 1] - values[last]);
}

/** A control's value at each node, whatever its hold. */
export function atNodes(time, values) {
  if (values.length <= time.length) return time.map((_, i) => values[Math.min(i, values.length - 1)]);
  return time.map((_, i) => values[2 * i]);
}
