// Setting a controller's goal and limits, trying it in closed loop, and creating it.
import { Problem, get, listAll, post } from "./api.js";
import { DEFAULT_STEPS, controllerPanel, watchController } from "./controller_panel.js";
import { actions, card, disclosure, element, empty, hint, link, row, table } from "./dom.js";
import { choiceField, field, formOf, group, numberField, otherFields, problemAt, withOthers } from "./form.js";
import { formatMoment, formatNumber } from "./format.js";
import { goalFields, hasSettings, limitsOf, measurableNames, settingFields, stateFields } from "./goals.js";
import { chosenModel, modelField } from "./models.js";
import { closedLoopResult } from "./plan_results.js";
import { basisOf, downloadButtons, runView, startRun } from "./runs.js";
import { announce, go, state, update, workspace } from "./state.js";
import { currentSystem } from "./systems.js";
import { own, pointerTo } from "./values.js";

const MODES = ["converged", "realtime"];

const basis = (form) => basisOf({ system: state.system, model: chosenModel(form), forms: [form] });

const horizonOf = ({ horizon }) => (typeof horizon === "number" ? horizon : undefined);

/** The form is the controller's, with the loop's own fields beside them. */
async function tryInLoop(control, system, controller, { duration, plant = {}, sensors = {} }) {
  const measured = Object.keys(sensors);
  if (measured.length === 0) throw new Problem("tick what is measured", { pointer: "/sensors" });
  const fitted = controller.model && (await get("models", controller.model)).noise?.measurement;
  const noise = Object.fromEntries(measured.map((name) => [name, sensors[name].noise ?? own(fitted, name) ?? 0]));
  const request = {
    type: "closed_loop",
    controller,
    duration,
    plant: { ...plant, measured, noise, model: controller.model },
  };
  const more = { basis: basis(control.form), system, limits: limitsOf(system, controller) };
  await startRun(request, more, (run) => (control.run = run)).catch((problem) => {
    problem.pointer = problem.pointer?.replace(/^\/controller/, "");
    throw problem;
  });
}

async function submit({ duration, plant, sensors, ...options }, action) {
  const { control } = workspace(),
    { id, document } = await currentSystem();
  const controller = withOthers({ system: id, ...options });
  if (action !== "create") return tryInLoop(control, document, controller, { duration, plant, sensors });
  const created = await post("controllers", controller);
  state.controller.sensors.set(created.id, Object.keys(sensors ?? {}));
  announce("The controller is created.");
  return go("control", created.id);
}

function sensorRow(form, name, standard) {
  const pointer = pointerTo("sensors", name);
  return element(
    "div.row.variable",
    { key: name },
    field(form, name, pointer, { kind: "object", standard }),
    (form.texts[pointer] ?? standard) &&
      numberField(form, "Noise", `${pointer}/noise`, chosenModel(form) ? "as fitted" : 0, {
        "aria-label": `${name}, noise`,
      }),
  );
}

function optionsForm(form, system) {
  const horizon = Number(form.texts["/horizon"] || horizonOf(system));
  const ofHorizon = (share) => (horizon > 0 ? formatNumber(share * horizon) : "auto");
  const sensors = measurableNames(system),
    states = system.states.map(({ name }) => name);
  const hasStates = sensors.some((name) => states.includes(name));
  return formOf(
    form,
    submit,
    row(modelField(form)),
    goalFields(form, system, true),
    row(
      numberField(form, "Period", "/period", system.time === "discrete" ? 1 : ofHorizon(1 / DEFAULT_STEPS)),
      numberField(form, "Horizon", "/horizon", horizonOf(system) ?? "needed"),
    ),
    disclosure(
      { title: "Measurements" },
      group(
        form,
        { pointer: "/sensors" },
        sensors.map((name) => sensorRow(form, name, !hasStates || states.includes(name))),
      ),
      hint("The noise is a standard deviation, for the closed loop."),
    ),
    hasStates && stateFields(form, system, "The plant's start", { Initial: ["/plant/initial", "initial"] }),
    disclosure(
      { title: "The simulated plant" },
      row(numberField(form, "Duration", "/duration", ofHorizon(1))),
      hasSettings(system) && settingFields(form, system, "/plant"),
      hint("It follows the model, but for what you type here. The controller is not told of that."),
    ),
    disclosure(
      { title: "Timing and solver" },
      row(choiceField(form, "Mode", "/mode", MODES, "narrow"), numberField(form, "Deadline, ms", "/deadline_ms", 1000)),
      row(numberField(form, "Delay", "/delay", 0)),
      field(form, "Leave the range of the model's data", "/extrapolate", { kind: "flag" }),
      row(otherFields(form, '{"estimator": {"disturbances": ["u"]}}')),
    ),
    actions(
      element("button.primary", { type: "submit", value: "try" }, "Try in closed loop"),
      element("button", { type: "submit", value: "create" }, "Create"),
    ),
  );
}

const controllerList = () =>
  state.controllers.length > 0 &&
  card(
    "Controllers",
    table("Controllers", state.controllers, {
      Controller: ({ id }) => link(id, "control", id),
      System: ({ system }) => system,
      Mode: ({ mode }) => mode,
      Period: ({ horizon, steps }) => formatNumber(horizon / steps),
      Horizon: ({ horizon }) => formatNumber(horizon),
      Created: ({ created }) => formatMoment(created),
    }),
  );

function draw() {
  if (state.id) return controllerPanel();
  const { form, run } = workspace().control;
  const result = () => [closedLoopResult(run), actions(downloadButtons(run)), problemAt(run.form)];
  return [
    element("h1", {}, "Control"),
    element(
      "div.split",
      { key: state.system.id },
      element("section.card", { "aria-label": "Options" }, optionsForm(form, state.system.document)),
      element(
        "section.card",
        { "aria-label": "Result" },
        run ? runView(run, basis(form), result) : empty("Try the controller on a simulated plant, and then create it."),
      ),
    ),
    controllerList(),
  ];
}

const load = async () => (state.id ? watchController() : update(state, { controllers: await listAll("controllers") }));

export const controlView = { title: "Control", draw, load, tick: async () => state.id && watchController() };
