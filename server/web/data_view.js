// From a log to a model, and how well a model predicts a log.
import { Problem, get } from "./api.js";
import { columnFields, matchedColumns, signalList, tickedColumns, timePicker } from "./columns.js";
import { actions, button, card, element, link, row, submitButton } from "./dom.js";
import { lossChart, predictionResult, trainingResult } from "./fit_results.js";
import { attempt, field, formOf, numberField, picker, problemAt, withOthers } from "./form.js";
import { logPanel } from "./log_panel.js";
import { isBlackBox, modelChoice, modelField, refreshModels, useModel } from "./models.js";
import { basisOf, downloadButtons, hasEnded, runView, startRun } from "./runs.js";
import { state, update, workspace } from "./state.js";
import { currentSystem } from "./systems.js";
import { trainingFields } from "./training_form.js";
import { vectorField } from "./vector_field.js";

const MOST_BANDED_ROWS = 20000; // a band costs a hundred runs or more

/** What is learned now: with the chosen system, or from the log alone. */
function setting() {
  const { dataset, withSystem, blackBox } = state.data;
  if (!withSystem) return { dataset, learning: blackBox, columns: tickedColumns(dataset) };
  const { system } = state,
    { learning, columns } = workspace();
  return { dataset, learning, system, columns: matchedColumns(columns, system.document, dataset) };
}

const defaultName = ({ dataset, system }) =>
  [system?.id, dataset.name?.replace(/\.\w+$/, "")].filter(Boolean).join(" on ") || undefined;

const trainingBasis = ({ dataset, learning, system, columns }) =>
  basisOf({ system, dataset, forms: [learning.form], more: columns });

const comparisonBasis = ({ dataset, learning: { comparing }, system, columns }, model) =>
  basisOf({ system, dataset, model, forms: [comparing], more: system && columns });

/** Runs a model along the whole log. A black box brings its own system and columns. */
async function predict({ dataset, system, columns }, options, basis, keep) {
  const model = options.model && (await get("models", options.model));
  const document = system?.document ?? model.system;
  const bands = Boolean(model?.uncertainty) && dataset.rows <= MOST_BANDED_ROWS;
  const request = {
    type: "predict",
    system: system?.id ?? document,
    dataset: dataset.id,
    with_data: true,
    bands,
    ...(system && { columns }),
    ...options,
  };
  return startRun(request, { basis, system: document }, keep);
}

async function train(options) {
  if (state.data.withSystem) await currentSystem();
  const now = setting(),
    { dataset, learning, system, columns } = now;
  if (!system && columns.measured.length === 0) throw new Problem("tick at least one column as Measured");
  const request = withOthers({
    type: "train",
    dataset: dataset.id,
    ...(system ? { system: system.id } : columns),
    ...options,
  });
  request.model.name ??= defaultName(now);
  const run = await startRun(request, { basis: trainingBasis(now) }, (training) => (learning.training = training));
  if (!run.job.result) return;
  await refreshModels();
  await attempt(run.form, () => predict(now, { model: run.job.result.model }, {}, (own) => (run.prediction = own)));
}

async function compare(options) {
  if (state.data.withSystem) await currentSystem();
  const now = setting();
  if (!now.system && !options.model) throw new Problem("choose a model", { pointer: "/model" });
  await predict(now, options, comparisonBasis(now, options.model), (run) => (now.learning.comparison = run));
}

function trainedModel(run) {
  const {
    job: { result },
    prediction,
    form,
  } = run;
  const use = (label, view, style) => button(label, () => attempt(form, () => useModel(result.model, view)), style);
  return [
    trainingResult(result, prediction?.job.result && prediction),
    prediction && !hasEnded(prediction.job) && runView(prediction),
    actions(
      use("Control with this model", "control", "primary"),
      use("Plan with this model", "plan"),
      link("See it under Models", "models", result.model),
    ),
    problemAt(form),
  ];
}

function trainingCard(now) {
  const {
    dataset,
    learning: { form, training },
    system,
  } = now;
  return card(
    "Training",
    formOf(
      form,
      train,
      system && columnFields(form, workspace().columns, system.document, dataset),
      trainingFields(form, system?.document, defaultName(now)),
      actions(submitButton("Train")),
    ),
    training && runView(training, trainingBasis(now), trainedModel),
    training && !hasEnded(training.job) && lossChart(training.losses),
  );
}

function comparisonCard(now) {
  const {
    learning: { comparing: form, comparison },
    system,
  } = now;
  const blackBoxes = state.models.filter(isBlackBox);
  if (!system && blackBoxes.length === 0) return null;
  const result = (run) => [
    predictionResult(run),
    system && vectorField(run),
    actions(downloadButtons(run)),
    problemAt(run.form),
  ];
  return card(
    "Compare a model with this log",
    formOf(
      form,
      compare,
      row(
        system
          ? modelField(form)
          : field(form, "Model", "/model", {
              size: "wide",
              choices: [["", "choose…"], ...blackBoxes.map(modelChoice)],
            }),
        numberField(form, "Warm-up rows", "/warmup", "auto"),
        submitButton("Compare"),
      ),
    ),
    comparison && runView(comparison, comparisonBasis(now, form.texts["/model"] || undefined), result),
  );
}

function draw() {
  const { dataset, withSystem } = state.data;
  const starts = [
    ["", "The log alone"],
    ["system", `The system ${state.system.id}`],
  ];
  return [
    element("h1", {}, "Data"),
    logPanel(),
    dataset &&
      card(
        "Signals",
        row(
          picker(
            "Start from",
            withSystem ? "system" : "",
            starts,
            (start) => update(state.data, { withSystem: Boolean(start) }),
            "wide",
          ),
          !withSystem && timePicker(dataset),
        ),
        signalList(dataset, !withSystem),
      ),
    dataset && trainingCard(setting()),
    dataset && comparisonCard(setting()),
  ];
}

export const dataView = { title: "Data", draw };
