// Charts, by Chart.js.
import { element } from "./dom.js";
import { formatNumber } from "./format.js";
import { spanOf, summarise } from "./series.js";
import { state } from "./state.js";

const MOST_LARGE_DOTS = 150;
const Y_MARGIN = 0.06;
const Y_AXIS_PIXELS = 52; // at least, so that the times of charts above one another line up

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

const STYLES = {
  line: {},
  thin: { borderWidth: 1.25 },
  dashed: { borderWidth: 1.25, borderDash: [5, 4] },
  dots: { showLine: false, borderWidth: 0, pointStyle: "circle" },
  mark: { showLine: false, pointStyle: "circle", pointRadius: 4 },
  crosses: { showLine: false, pointStyle: "crossRot", pointRadius: 5 },
  // A band is two curves: its upper edge, and then its lower.
  band: { borderWidth: 0, fill: "+1", pointStyle: "rect" },
  edge: { borderWidth: 0 },
};

/** A curve has a `label` and `points`. One that is `unlisted` has no entry in the legend. */
function datasetOf({ label, points, tone = "accent", style = "line", stepped = false, unlisted = false }) {
  return {
    label,
    unlisted,
    data: points,
    stepped,
    showLine: true,
    borderColor: colour(tone),
    backgroundColor: colour(tone),
    borderWidth: 2,
    borderJoinStyle: "round",
    pointStyle: "line",
    pointRadius: style === "dots" ? (points.length > MOST_LARGE_DOTS ? 1.25 : 2.5) : 0,
    pointHitRadius: 6,
    clip: 4,
    ...STYLES[style],
  };
}

/** Exactly the curves' extent and a margin. Chart.js would round it outwards, and waste up to half the height. */
function extentOf(curves, coordinate, margin) {
  const { min, max } = summarise(...curves.map(({ points }) => points.map((point) => point[coordinate])));
  const span = spanOf({ min, max });
  return span > 0 ? { min: min - margin * span, max: max + margin * span } : {};
}

function axisOf({ title, type = "linear", ...limits }) {
  const isPowerOfTen = (value) => /^1(\.0+)?e/.test(value.toExponential(3));
  // On a logarithmic axis that spans decades, the ticks between them would crowd it.
  const label = (value, _, ticks) =>
    type === "logarithmic" && ticks.length > 12 && !isPowerOfTen(value) ? null : formatNumber(value, 8);
  return {
    type,
    ...limits,
    afterBuildTicks: (axis) => (axis.ticks = axis.ticks.filter(({ value }) => value >= axis.min && value <= axis.max)),
    title: { display: Boolean(title), text: title, color: colour("muted"), padding: 0 },
    ticks: { color: colour("muted"), maxTicksLimit: 8, maxRotation: 0, includeBounds: false, callback: label },
    grid: { color: colour("grid"), borderColor: colour("line"), tickLength: 5 },
  };
}

function configurationOf({ curves, x, y }) {
  const describe = ({ dataset, raw }) => `${dataset.label}: ${formatNumber(raw.y)} at ${formatNumber(raw.x)}`;
  const afterFit = (axis) => (axis.width = Math.max(axis.width, Y_AXIS_PIXELS));
  return {
    data: { datasets: curves.map(datasetOf) },
    options: {
      animation: false,
      maintainAspectRatio: false,
      font: { family: getComputedStyle(document.body).fontFamily },
      interaction: { mode: "nearest", intersect: false },
      scales: {
        x: axisOf({ ...extentOf(curves, "x", 0), ...x }),
        y: axisOf({ ...(!y?.type && extentOf(curves, "y", Y_MARGIN)), ...y, afterFit }),
      },
      plugins: {
        tooltip: { callbacks: { label: describe }, displayColors: false },
        legend: {
          display: curves.filter(({ unlisted }) => !unlisted).length > 1,
          align: "end",
          labels: {
            color: colour("muted"),
            usePointStyle: true,
            boxHeight: 7,
            filter: ({ datasetIndex }) => !curves[datasetIndex].unlisted,
          },
        },
      },
    },
  };
}

/** What a screen reader says in place of the picture. */
function summaryOf(title, { curves }) {
  const ranges = curves
    .filter(({ points, unlisted }) => points.length && !unlisted)
    .map(({ label, points }) => {
      const { min, max } = summarise(points.map((point) => point.y));
      return `${label} between ${formatNumber(min, 3)} and ${formatNumber(max, 3)}`;
    });
  return `Chart of ${title}: ${ranges.join("; ")}`;
}

const UNDERLAY = {
  id: "underlay",
  beforeDatasetsDraw(drawn) {
    const {
      ctx: context,
      chartArea: { left, top, width, height },
    } = drawn;
    context.save();
    context.beginPath();
    context.rect(left, top, width, height);
    context.clip();
    drawn.plot?.underlay?.(context, drawn);
    context.restore();
  },
};

function ChartCanvas({ title, sources, plotOf }) {
  const canvas = React.useRef();
  React.useEffect(() => {
    const drawn = new Chart(canvas.current, { type: "scatter", plugins: [UNDERLAY], options: { animation: false } });
    return () => drawn.destroy();
  }, []);
  React.useEffect(() => {
    const plot = plotOf();
    canvas.current.ariaLabel = summaryOf(title, plot);
    Object.assign(Chart.getChart(canvas.current), configurationOf(plot), { plot }).update();
  }, [state.dark, ...sources]);
  return element("div.chart", {}, element("canvas", { role: "img", ref: canvas }));
}

/**
 * A captioned chart. `plotOf()` gives its `curves`, and perhaps the axes `x` and `y` and an `underlay(context, chart)`.
 * That is called again only when one of the `sources` is another.
 */
export const chart = ({ title, key = title, note, sources }, plotOf) =>
  element(
    "figure",
    { key },
    element("figcaption", {}, element("b", {}, title), note && element("span", {}, ` ${note}`)),
    element(ChartCanvas, { title, sources, plotOf }),
  );

export const chartGrid = (...charts) => element("div.charts", {}, ...charts);

export const TIME_AXIS = { title: "time" };

/** An underlay for named spans of time, as `{name, start, end, shaded}`. */
export const stripes =
  (spans) =>
  (context, { chartArea: { top, height }, scales: { x } }) => {
    context.textBaseline = "top";
    for (const { name, start, end, shaded } of spans) {
      const left = x.getPixelForValue(start),
        width = x.getPixelForValue(end) - left;
      context.fillStyle = colour("stripe");
      if (shaded) context.fillRect(left, top, width, height);
      context.fillStyle = colour("muted");
      if (context.measureText(name).width + 8 < width) context.fillText(name, left + 4, top + 3);
    }
  };

export const level = (label, y, from, to) => ({
  label,
  points: [
    { x: from, y },
    { x: to, y },
  ],
  tone: "bound",
  style: "dashed",
  unlisted: true,
});

export const band = (label, lows, highs) => [
  { label, points: highs, tone: "band", style: "band" },
  { label: `${label}, low`, points: lows, tone: "band", style: "edge", unlisted: true },
];
