// From a CSV file to a model, and how well that model predicts.
import { Problem } from "./api.js";
import { columnFields } from "./columns.js";
import { datasetPanel } from "./dataset_panel.js";
import { actions, card, element, fill, submitButton } from "./dom.js";
import { field, group, numberInput, readForm, row } from "./form.js";
import { JobRunner } from "./job_monitor.js";
import { modelPicker } from "./model_picker.js";
import { predictionAgainstData } from "./prediction.js";
import { attempt, clearProblems, form } from "./problems.js";
import { readingsOf } from "./readings.js";
import { resultOf } from "./results.js";
import { readTraining, trainingFields } from "./training_form.js";
import { vectorField } from "./vector_field.js";
import { workspace } from "./workspace.js";

export function learnView() {
  let dataset = null;
  const training = new JobRunner();
  const predicting = new JobRunner();
  const columns = element("div");
  const columnGroup = group("Columns", "/dataset", columns);
  const options = element("div");
  const model = modelPicker();
  const trainingForm = form(train, columnGroup, options, actions(submitButton("Train")));
  const comparisonForm = form(compare, row(field("Model", model, "wide"),
    field("Warm-up rows", numberInput("/warmup", { placeholder: "auto" })), submitButton("Compare with the data")));
  const datasets = datasetPanel((chosen) => {
    if (chosen === dataset) return;
    dataset = chosen;
    matchColumns();
  });

  function matchColumns() {
    predicting.reset();
    [trainingForm, comparisonForm].forEach(clearProblems);
    columnGroup.hidden = !dataset;
    fill(columns, dataset && columnFields(workspace.system, dataset));
  }

  function requestOnData(type) {
    if (!dataset) throw new Problem("drop a CSV file above, or choose a data set");
    return readForm(columns, { type, system: workspace.system.id, dataset: dataset.id, columns: Object.create(null) });
  }

  async function train() {
    const job = await training.run(readTraining(options, requestOnData("train")));
    if (!job) return;
    const id = job.result.model;
    fill(training.outlet, resultOf(job),
      actions(element("a.button", { href: `#/plan/${encodeURIComponent(id)}` }, "Plan with this model")));
    await model.refresh(id);
    await attempt(comparisonForm, compare);
  }

  async function compare() {
    const request = readForm(comparisonForm, requestOnData("predict"));
    const job = await predicting.run(request);
    if (!job) return;
    const measured = (name) => readingsOf(dataset, request.columns, name);
    fill(predicting.outlet, predictionAgainstData(job.result, dataset, request.columns),
      vectorField(workspace.system, request.model, job.result.trajectories, measured));
  }

  workspace.onSystem((system, isAnother) => {
    if (isAnother) training.reset();
    fill(options, trainingFields(system));
    matchColumns();
  });

  return {
    title: "Learn",
    content: [datasets.node, card("Training", trainingForm, training.outlet),
      card("Prediction", comparisonForm, predicting.outlet)],
    show: (modelId) => Promise.all([datasets.refresh(), attempt(comparisonForm, () => model.refresh(modelId))]),
  };
}
