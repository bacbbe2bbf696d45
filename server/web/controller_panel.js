// A controller that exists: how to step it, and its steps as they come.
import { get, hasToken, remove, unless } from "./api.js";
import { TIME_AXIS, chart, chartGrid } from "./charts.js";
import { confirmDeletion } from "./dialogs.js";
import { actions, badge, button, card, element, empty, facts, hint, link, notices, row } from "./dom.js";
import { attempt, picker, problemAt } from "./form.js";
import { formatDuration, formatNumber } from "./format.js";
import { limitsOf, measurableNames } from "./goals.js";
import { boundsNote, limitCurves } from "./motion_charts.js";
import { statusCounts } from "./plan_results.js";
import { pointsOf } from "./series.js";
import { SNIPPETS } from "./snippets.js";
import { announce, go, state, update } from "./state.js";
import { latentStates, namesOf } from "./systems.js";
import { own } from "./values.js";

export const DEFAULT_STEPS = 100;
const MOST_STEPS = 5000; // that are kept of those seen

/** The daemon keeps only its latest steps. Those seen before them stay, unless its clock has gone back. */
function joinSteps(seen, recent) {
  const earlier = seen.filter(({ step_time: time }) => time < recent[0]?.step_time);
  return [...(recent.at(-1)?.step_time < seen.at(-1)?.step_time ? [] : earlier), ...recent].slice(-MOST_STEPS);
}

export async function watchController() {
  const { id, controller } = state;
  const stored = await unless("costate:unknown_controller", get("controllers", id));
  if (state.id !== id) return;
  if (!stored) return update(controller, { shown: { id, deleted: true } });
  const { recent_steps: recent, ...given } = stored;
  const document = { ...given, horizon: given.horizon ?? given.times?.at(-1) ?? given.system.horizon };
  const seen = controller.shown?.id === id ? (controller.shown.steps ?? []) : [];
  const unchanged = JSON.stringify(seen.at(-1)) === JSON.stringify(recent.at(-1));
  update(controller, { shown: { id, document, steps: unchanged ? seen : joinSteps(seen, recent) } });
}

function liveCharts({ document: { system, changes, ...request }, steps }) {
  const time = steps.map((step) => step.step_time),
    latest = steps.at(-1),
    hidden = latentStates(system);
  const limits = limitsOf(system, {
    bounds: Object.fromEntries(
      Object.keys({ ...request.bounds, ...changes?.bounds }).map((name) => [
        name,
        { ...own(request.bounds, name), ...own(changes?.bounds, name) },
      ]),
    ),
    parameters: { ...request.parameters, ...changes?.parameters },
  });
  const series = (member, name) =>
    pointsOf(
      time,
      steps.map((step) => own(step[member], name) ?? null),
    );
  const variableChart = (name, role, curvesOf) => {
    const bounds = own(limits, name) ?? {};
    return chart({ title: name, note: [role, boundsNote(bounds)].filter(Boolean).join(", "), sources: [steps] }, () => {
      const curves = curvesOf().filter(({ points }) => points.length > 0);
      const drawn = curves.flatMap(({ points }) => points);
      return { curves: [...curves, ...limitCurves(time, drawn, bounds)], x: TIME_AXIS };
    });
  };
  const reported = Object.keys({ ...latest.state, ...latest.estimate, ...latest.measurements });
  return chartGrid(
    reported
      .filter((name) => !hidden.includes(name))
      .map((name) =>
        variableChart(name, "", () => [
          { label: name, points: series("state", name) },
          { label: "estimate", points: series("estimate", name) },
          {
            label: "measured",
            points: series("measurements", name),
            style: own(latest.estimate, name) === undefined ? "line" : "dots",
            tone: own(latest.estimate, name) === undefined ? "accent" : "second",
          },
        ]),
      ),
    namesOf(system.controls).map((name) =>
      variableChart(name, "control", () => [
        { label: name, points: series("control", name), tone: "second", stepped: true },
      ]),
    ),
  );
}

function liveCard(shown) {
  const { steps } = shown,
    latest = steps.at(-1);
  if (!latest) return card("Live", empty("No step has come yet. They show here as they do."));
  const counts = Object.entries(Object.groupBy(steps, ({ status }) => status)).map(([status, all]) => [
    status,
    all.length,
  ]);
  return card(
    "Live",
    facts({
      "Last step": badge(latest.status),
      "At time": formatNumber(latest.step_time, 8),
      "Solved in": formatDuration(latest.solve_ms),
      "Steps seen": statusCounts(Object.fromEntries(counts)),
    }),
    notices([latest.reason]),
    liveCharts(shown),
    hint("Bounds and set points are drawn as they are now."),
  );
}

/** The daemon does not record them: those ticked here, or else those of the last step, or else the usual ones. */
function sensorsOf({ id, document: { system }, steps }) {
  const states = namesOf(system.states),
    all = measurableNames(system);
  const known = [state.controller.sensors.get(id), Object.keys(steps.at(-1)?.measurements ?? {})];
  return known.find((names) => names?.length > 0) ?? (states.every((name) => all.includes(name)) ? states : all);
}

function snippetCard(shown) {
  const { id, document } = shown,
    { system, horizon, times, steps = DEFAULT_STEPS } = document;
  const { controller } = state,
    states = namesOf(system.states),
    sensors = sensorsOf(shown);
  const isState = sensors.length === states.length && states.every((name) => sensors.includes(name));
  const code = SNIPPETS[controller.language]({
    id,
    url: new URL(".", location).href.replace(/\/$/, ""),
    needsToken: hasToken(),
    member: isState ? "state" : "measurements",
    sensors,
    controls: namesOf(system.controls),
    period: times?.[1] ?? (system.time === "discrete" ? 1 : Number((horizon / steps).toPrecision(12))),
  });
  // The clipboard is only for pages on localhost or HTTPS. Elsewhere the text is selected, for the user to copy.
  const copy = ({ target }) =>
    attempt(controller.form, async () => {
      getSelection().selectAllChildren(target.closest("section").querySelector("pre"));
      await navigator.clipboard?.writeText(code).then(
        () => announce("Copied."),
        () => {},
      );
    });
  return card(
    "Step it",
    row(
      picker("Language", controller.language, Object.keys(SNIPPETS), (language) => update(controller, { language })),
      button("Copy", copy),
    ),
    element("pre", { tabIndex: 0 }, code),
  );
}

async function deleteController(id) {
  if (!(await confirmDeletion(`the controller ${id}`, "A plant that steps it will get no more controls."))) return;
  await remove("controllers", id);
  go("control");
}

export function controllerPanel() {
  const {
      id,
      controller: { form, shown },
    } = state,
    { document, deleted } = shown?.id === id ? shown : {};
  return [
    element(
      "div.heading",
      {},
      element("h1", {}, id),
      actions(
        link("← All controllers", "control"),
        document && button("Delete", () => attempt(form, () => deleteController(id)), "danger"),
      ),
    ),
    problemAt(form),
    deleted && empty("This controller has been deleted."),
    document && [
      element(
        "section.card",
        { "aria-label": "Settings" },
        facts({
          System: document.system.name,
          Model: document.model?.name ?? document.model?.kind,
          Mode: document.mode ?? "converged",
          Horizon: formatNumber(document.horizon),
          Steps: document.steps,
        }),
      ),
      snippetCard(shown),
      liveCard(shown),
    ],
  ];
}
