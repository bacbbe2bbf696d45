// Planning with the chosen system.
import { actions, disclosure, element, empty, hint, row, submitButton } from "./dom.js";
import { choiceField, field, formOf, numberField, otherFields, picker, problemAt, withOthers } from "./form.js";
import { formatNumber } from "./format.js";
import { goalFields, hasCost, hasSettings, limitsOf, settingFields, stateFields } from "./goals.js";
import { chosenModel, modelField } from "./models.js";
import { planResult } from "./plan_results.js";
import { basisOf, downloadButtons, runView, startRun } from "./runs.js";
import { state, update, workspace } from "./state.js";
import { currentSystem } from "./systems.js";

const MOST_KEPT = 10; // runs, to lay over one another

// The first of each is the daemon's default.
const METHODS = [
  "multiple_shooting",
  "single_shooting",
  "trapezoidal",
  "hermite_simpson",
  "sweep",
  "msa",
  "lqr",
  "neural_control",
  "hjb",
];
const INTEGRATORS = ["auto", "rk4", "radau", "euler", "heun", "midpoint", "backward_euler", "trapezoid"];
const HOLDS = ["zero", "linear", "quadratic"];
const ENFORCEMENTS = ["everywhere", "nodes"];
const SOLVERS = ["auto", "riccati", "ipopt", "sqp", "inexact_newton", "augmented_lagrangian", "extragradient", "agda"];

const basis = (form) => basisOf({ system: state.system, model: chosenModel(form), forms: [form] });

async function plan(options) {
  const { planning } = workspace(),
    { id, document } = await currentSystem();
  const request = withOthers({ type: "plan", system: id, margin_curves: true, ...options });
  const more = {
    basis: basis(planning.form),
    system: document,
    limits: limitsOf(document, request),
    number: (planning.runs[0]?.number ?? 0) + 1,
  };
  await startRun(request, more, (run) => (planning.runs = [run, ...planning.runs].slice(0, MOST_KEPT)));
}

function optionsForm(form, system) {
  const horizon = system.phases ? "by phase" : typeof system.horizon === "object" ? "free" : system.horizon;
  return formOf(
    form,
    plan,
    system.description && hint(system.description),
    row(modelField(form)),
    row(numberField(form, "Horizon", "/horizon", horizon), numberField(form, "Steps", "/steps", "auto")),
    stateFields(form, system, "Start and target", { Initial: ["/initial", "initial"], Final: ["/final", "final"] }),
    goalFields(form, system, !hasCost(system)),
    hasSettings(system) &&
      disclosure(
        { title: "Parameters and inputs" },
        settingFields(form, system),
        hint("Shown are the model's values, or else the system's. Brackets make a series."),
      ),
    disclosure(
      { title: "Scenarios" },
      row(
        field(form, "Scenarios", "/scenarios", {
          kind: "series",
          size: "whole",
          lines: 2,
          placeholder: '[{}, {"parameters": {"k": 2}}]',
        }),
      ),
      row(numberField(form, "Shared steps", "/shared_steps", "all")),
      hint("A list, or how many to draw from the model's uncertainty. The plan keeps its limits in each."),
    ),
    disclosure(
      { title: "Grid" },
      row(
        numberField(form, "Accuracy", "/accuracy", 0.005),
        choiceField(form, "Limits hold", "/enforce", ENFORCEMENTS),
      ),
      row(numberField(form, "Times of the nodes", "/times", "auto", { kind: "list", size: "wide" })),
      hint("Without steps or times, the plan chooses a grid that loses no more than this share of the cost."),
    ),
    disclosure(
      { title: "Method and solver" },
      row(choiceField(form, "Method", "/method", METHODS, "wide")),
      row(
        choiceField(form, "Integrator", "/integrator", INTEGRATORS, "narrow"),
        choiceField(form, "Hold", "/hold", HOLDS, "narrow"),
      ),
      row(choiceField(form, "Solver", "/solver", SOLVERS, "wide")),
      row(numberField(form, "Starts", "/starts", 1), numberField(form, "Time limit, s", "/time_limit", "none")),
      field(form, "Leave the range of the model's data", "/extrapolate", { kind: "flag" }),
      row(otherFields(form, '{"tolerance": 1e-6}')),
    ),
    actions(submitButton("Plan")),
  );
}

function latestPlan(planning) {
  const [latest, ...rest] = planning.runs,
    earlier = rest.filter(({ job }) => job.result);
  const overlaid = earlier.find(({ job }) => job.id === planning.overlay);
  const other = overlaid && { label: `run ${overlaid.number}`, result: overlaid.job.result };
  const choice = ({ number, job: { id, result } }) => [
    id,
    `Run ${number}: ${result.status}, cost ${formatNumber(result.cost)}`,
  ];
  return runView(latest, basis(planning.form), (run) => [
    earlier.length > 0 &&
      row(
        picker(
          `Lay run ${run.number} over`,
          overlaid ? planning.overlay : "",
          [["", "Nothing"], ...earlier.map(choice)],
          (overlay) => update(planning, { overlay }),
          "wide",
        ),
      ),
    planResult(run, other),
    actions(downloadButtons(run)),
    problemAt(run.form),
  ]);
}

function draw() {
  const { planning } = workspace();
  return [
    element("h1", {}, "Plan"),
    element(
      "div.split",
      { key: state.system.id },
      element("section.card", { "aria-label": "Options" }, optionsForm(planning.form, state.system.document)),
      element(
        "section.card",
        { "aria-label": "Result" },
        planning.runs.length > 0 ? latestPlan(planning) : empty("Press Plan to see the optimal states and controls."),
      ),
    ),
  ];
}

export const planView = { title: "Plan", draw };
