// Charts, as an element that owns its Chart.js instance and follows the colour scheme.
import { element } from "./dom.js";
import { formatNumber } from "./format.js";
import { summarise } from "./series.js";

const DARK_SCHEME = matchMedia("(prefers-color-scheme: dark)");
const MOST_LARGE_DOTS = 150;
const Y_MARGIN = 0.06;
const LEAST_SPAN = 1e-4; // of the values' size, so that rounding errors in a constant stay flat

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function datasetOf({ label, points, tone = "accent", dots = false, dashed = false, stepped = false, thin = false }) {
  return {
    label,
    data: points,
    stepped,
    showLine: !dots,
    borderColor: colour(tone),
    backgroundColor: colour(tone),
    borderWidth: dots ? 0 : dashed || thin ? 1.25 : 2,
    borderDash: dashed ? [5, 4] : [],
    borderJoinStyle: "round",
    pointStyle: dots ? "circle" : "line",
    pointRadius: dots ? (points.length > MOST_LARGE_DOTS ? 1.25 : 2.5) : 0,
    pointHitRadius: 6,
    clip: 4,
  };
}

/** Exactly the curves' extent and a margin. Chart.js would round it outwards, and waste up to half the height. */
function extentOf(curves, coordinate, margin) {
  const { min, max } = summarise(...curves.map(({ points }) => points.map((point) => point[coordinate])));
  const span = Math.max(max - min, LEAST_SPAN * Math.abs(max));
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

function configurationOf({ curves, x, y, plugins, legend = curves.length > 1 }) {
  const describe = ({ dataset, raw }) => `${dataset.label}: ${formatNumber(raw.y)} at ${formatNumber(raw.x)}`;
  return {
    type: "scatter",
    plugins,
    data: { datasets: curves.map(datasetOf) },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "nearest", intersect: false },
      scales: {
        x: axisOf({ ...extentOf(curves, "x", 0), ...x }),
        y: axisOf({ ...(!y?.type && extentOf(curves, "y", Y_MARGIN)), ...y }),
      },
      plugins: {
        tooltip: { callbacks: { label: describe }, displayColors: false },
        legend: {
          display: legend,
          align: "end",
          labels: { color: colour("muted"), usePointStyle: true, boxHeight: 7 },
        },
      },
    },
  };
}

/** What a screen reader says in place of the picture. */
function summaryOf({ title, curves }) {
  const ranges = curves.filter(({ points }) => points.length).map(({ label, points }) => {
    const { min, max } = summarise(points.map((point) => point.y));
    return `${label} between ${formatNumber(min, 3)} and ${formatNumber(max, 3)}`;
  });
  return `Chart of ${title}: ${ranges.join("; ")}`;
}

class ChartBox extends HTMLElement {
  #canvas = element("canvas", { role: "img" });
  #chart = null;
  #plot = null;

  #draw = () => {
    if (!this.isConnected || !this.#plot) return;
    const configuration = configurationOf(this.#plot);
    this.#canvas.ariaLabel = summaryOf(this.#plot);
    if (this.#chart) {
      Object.assign(this.#chart, { data: configuration.data, options: configuration.options }).update();
    } else {
      this.#chart = new Chart(this.#canvas, configuration);
    }
  };

  /** `plot` has a `title` and `curves`, and may have the axes `x` and `y`, `legend` and Chart.js `plugins`. */
  show(plot) {
    this.#plot = plot;
    this.#draw();
  }

  connectedCallback() {
    this.append(this.#canvas);
    DARK_SCHEME.addEventListener("change", this.#draw);
    this.#draw();
  }

  disconnectedCallback() {
    DARK_SCHEME.removeEventListener("change", this.#draw);
    this.#chart?.destroy();
    this.#chart = null;
  }
}
customElements.define("chart-box", ChartBox);
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;

/** A captioned chart. Its `show(plot)` draws it anew. */
export function chart(plot) {
  const box = new ChartBox();
  box.show(plot);
  const note = plot.note && element("span", {}, ` ${plot.note}`);
  const caption = element("figcaption", {}, element("b", {}, plot.title), note);
  return Object.assign(element("figure", {}, caption, box), { show: (next) => box.show(next) });
}

export const chartGrid = (...charts) => element("div.charts", {}, charts);
