// A plan, a simulation or a closed loop over time: a chart for each variable, and for each constraint's margin.
import { TIME_AXIS, chart, chartGrid, level, stripes } from "./charts.js";
import { formatNumber } from "./format.js";
import { controlCurve, pointsOf, summarise } from "./series.js";
import { own } from "./values.js";

const NEAR_BOUND = 2; // in ranges of the curve: a bound farther off would flatten it
const MOST_SCENARIOS = 30;
const ROLES = {
  states: "state",
  outputs: "output",
  controls: "control",
  estimates: "estimate",
  disturbances: "estimate",
};

const phaseStripes = ({ phases }) => phases && stripes(phases.map((phase, i) => ({ ...phase, shaded: i % 2 === 1 })));

/** A plan records its bounds with their margins. */
export const boundsIn = ({ margins = [] }, name) =>
  margins.find(({ limit, kind }) => limit === name && (kind === "min" || kind === "max")) ?? {};

export function boundsNote({ min, max, curve }) {
  if (curve?.min || curve?.max) return "with bounds that vary";
  if (min === undefined) return max === undefined ? "" : `at most ${formatNumber(max, 4)}`;
  return max === undefined ? `at least ${formatNumber(min, 4)}` : `${formatNumber(min, 4)} to ${formatNumber(max, 4)}`;
}

const curveOf = (time, values, member) =>
  member === "controls" ? controlCurve(time, values) : { points: pointsOf(time.slice(0, values.length), values) };

/** The bounds that are near some points, and the set point. Bounds that vary are known in each step. */
export function limitCurves(time, points, bounds) {
  const { min, max } = summarise(points.map(({ y }) => y));
  const reach = NEAR_BOUND * (max - min || Math.abs(max));
  const isNear = (y) => y !== null && y >= min - reach && y <= max + reach;
  const sides = ["min", "max"].flatMap((side) => {
    const values = bounds.curve?.[side];
    if (!values) return isNear(bounds[side] ?? null) ? [level(side, bounds[side], time[0], time.at(-1))] : [];
    const steps = [...values, values.at(-1)].map((y, i) => ({ x: time[i], y: isNear(y) ? y : NaN }));
    return [{ ...level(side), points: steps, stepped: true }];
  });
  if (bounds.setpoint === undefined) return sides;
  return [...sides, { ...level("set point", bounds.setpoint, time[0], time.at(-1)), tone: "good", unlisted: false }];
}

/**
 * `other` is a result to lay under it, as `{label, result}`. `limits` gives `{min, max, setpoint}` by name, for a
 * result that does not record them. What is `hidden` gets no chart.
 * A closed loop's estimates go with the plant's variables of the same names.
 */
export function motionCharts(result, { other, limits, hidden = [] } = {}) {
  const { time, scenarios = [], estimates } = result;
  const variableChart = (member, name) => {
    const isOffset = member === "disturbances",
      bounds = isOffset ? {} : { ...own(limits, name), ...boundsIn(result, name) };
    const beside = (source, at, look) => {
      const values = own(source?.[member], name);
      return values ? [{ ...curveOf(at, values, member), ...look }] : [];
    };
    const plotOf = () => {
      const [curve] = beside(result, time, { label: name, tone: member === "controls" ? "second" : "accent" });
      const estimate = ["states", "outputs"].includes(member) && own(estimates, name);
      return {
        curves: [
          curve,
          ...(estimate ? [{ ...curveOf(time, estimate), label: "estimate", tone: "second", style: "thin" }] : []),
          ...beside(other?.result, other?.result.time, { label: other?.label, tone: "third", style: "thin" }),
          ...scenarios
            .slice(1, MOST_SCENARIOS)
            .flatMap((scenario, i) =>
              beside(scenario, time, {
                label: i ? `scenario ${i + 2}` : "other scenarios",
                tone: "faint",
                style: "thin",
                unlisted: i > 0,
              }),
            ),
          ...limitCurves(time, curve.points, bounds),
        ],
        x: TIME_AXIS,
        underlay: phaseStripes(result),
      };
    };
    const note = [ROLES[member], boundsNote(bounds)].filter(Boolean).join(", ");
    return chart(
      { key: member + name, title: isOffset ? `Disturbance of ${name}` : name, note, sources: [result, other?.result] },
      plotOf,
    );
  };
  const isOfPlant = (name) => own(result.states, name) || own(result.outputs, name);
  return chartGrid(
    Object.keys(ROLES).map((member) =>
      Object.keys(result[member] ?? {})
        .filter((name) => !hidden.includes(name) && (member !== "estimates" || !isOfPlant(name)))
        .map((name) => variableChart(member, name)),
    ),
  );
}

/** A curve covers only the phases in which its constraint holds. */
export function marginCharts(plan, other) {
  const { time, margins = [] } = plan;
  const points = ({ curve }) => pointsOf(curve.time, curve.margin);
  return chartGrid(
    margins
      .filter(({ kind, curve }) => kind === "constraint" && curve)
      .map((entry, index) => {
        const earlier = other?.result.margins?.find(({ limit, curve }) => limit === entry.limit && curve);
        return chart(
          { key: index, title: entry.limit, note: "margin; it is broken below 0", sources: [plan, earlier] },
          () => ({
            curves: [
              { label: "margin", points: points(entry) },
              ...(earlier ? [{ label: other.label, points: points(earlier), tone: "third", style: "thin" }] : []),
              level("limit", 0, time[0], time.at(-1)),
            ],
            x: TIME_AXIS,
            underlay: phaseStripes(plan),
          }),
        );
      }),
  );
}
