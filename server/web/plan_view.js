// Planning with the chosen system.
import { actions, disclosure, element, fill, hint, submitButton } from "./dom.js";
import { checkbox, field, numberInput, optionalSelect, pointerTo, readForm, row } from "./form.js";
import { formatNumber } from "./format.js";
import { JobRunner } from "./job_monitor.js";
import { modelPicker } from "./model_picker.js";
import { attempt, clearProblems, form } from "./problems.js";
import { downloadButtons, resultOf } from "./results.js";
import { workspace } from "./workspace.js";

// The first of each is the daemon's default.
const METHODS = ["multiple_shooting", "single_shooting", "trapezoidal", "hermite_simpson", "sweep", "msa", "lqr",
  "neural_control", "hjb"];
const INTEGRATORS = ["auto", "rk4", "radau", "euler", "heun", "midpoint", "backward_euler", "trapezoid"];
const HOLDS = ["zero", "linear", "quadratic"];
const ENFORCEMENTS = ["everywhere", "nodes"];
const SOLVERS = ["auto", "riccati", "ipopt", "sqp", "inexact_newton", "augmented_lagrangian", "extragradient", "agda"];

/** An input that shows the system's own value until another is typed. */
const override = (pointer, own, otherwise = typeof own === "string" ? own : "free") =>
  numberInput(pointer, { placeholder: typeof own === "number" ? formatNumber(own) : otherwise });

function systemOverrides(system) {
  const ends = system.states.map((state) => row(["initial", "final"].map((end) =>
    field(`${state.name}, ${end}`, override(pointerTo(end, state.name), state[end])))));
  const settings = ["parameters", "inputs"].flatMap((map) => Object.entries(system[map] ?? {}).map(([name, value]) =>
    field(name, override(pointerTo(map, name), value))));
  const startAndTarget = disclosure("Start and target", ends);
  startAndTarget.open = system.states.some((state) => state.initial === undefined);
  return [
    startAndTarget,
    settings.length > 0 && disclosure("Parameters and inputs", row(settings),
      hint("A parametric model's values replace those shown, and what you type replaces both.")),
  ];
}

export function planView() {
  const runner = new JobRunner();
  const model = modelPicker();
  const description = hint();
  const horizon = numberInput("/horizon");
  const steps = numberInput("/steps");
  const overrides = element("div");
  const options = form(plan,
    description,
    row(field("Model", model, "wide")),
    row(field("Horizon", horizon), field("Steps", steps)),
    overrides,
    disclosure("Grid and limits",
      row(field("Accuracy", numberInput("/accuracy", { placeholder: 0.005 })),
        field("Limits hold", optionalSelect("/enforce", ENFORCEMENTS))),
      row(field("Times of the nodes", numberInput("/times", { list: true, placeholder: "auto" }), "wide")),
      hint("Without steps or times, the plan chooses a grid that loses no more than this share of the cost.")),
    disclosure("Method and solver",
      row(field("Method", optionalSelect("/method", METHODS), "wide")),
      row(field("Integrator", optionalSelect("/integrator", INTEGRATORS)),
        field("Hold", optionalSelect("/hold", HOLDS))),
      row(field("Solver", optionalSelect("/solver", SOLVERS), "wide")),
      row(field("Starts", numberInput("/starts", { placeholder: 1 })),
        field("Time limit, s", numberInput("/time_limit", { placeholder: "none" }))),
      field("Leave the range of the model's data", checkbox("/extrapolate"))),
    actions(submitButton("Plan")));

  async function plan() {
    const { system } = workspace;
    const request = readForm(options, { type: "plan", system: system.id });
    const job = await runner.run(request);
    if (job) {
      fill(runner.outlet, resultOf(job, system), actions(downloadButtons(job, runner.outlet)));
    }
  }

  workspace.onSystem((system, isAnother) => {
    clearProblems(options);
    if (isAnother) {
      options.reset();
      runner.reset(element("p.empty", {}, "Press Plan to see the optimal states and controls."));
    }
    fill(description, system.description);
    horizon.placeholder = typeof system.horizon === "object" ? "free" : system.horizon ?? "";
    steps.placeholder = system.time === "discrete" ? "" : "auto";
    fill(overrides, systemOverrides(system));
  });

  return {
    title: "Plan",
    content: element("div.split", {}, element("section.card", { "aria-label": "Options" }, options),
      element("section.card", { "aria-label": "Result" }, runner.outlet)),
    show: (modelId) => attempt(options, () => model.refresh(modelId)),
  };
}
