// The stored models, or one in detail.
import { download, get, post, remove } from "./api.js";
import { chartGrid } from "./charts.js";
import { confirmDeletion } from "./dialogs.js";
import { actions, badge, button, element, empty, facts, hint, link, notices, table } from "./dom.js";
import { curveChart, fitTable, parameterTable } from "./fit_results.js";
import { attempt, problemAt } from "./form.js";
import { formatFit, formatMoment, formatNumber } from "./format.js";
import { chooseDataset, refreshDatasets } from "./log_panel.js";
import { chooseModel, isBlackBox, kindOf, refreshModels, useModel } from "./models.js";
import { datasetName } from "./runs.js";
import { go, state, update } from "./state.js";

const FROM_LOG = "from the log alone";

/** Of the measured variable that it follows least well. */
const worstFit = (percents) =>
  percents && formatFit(Object.values(percents).includes(null) ? null : Math.min(...Object.values(percents)));

const dataOf = ({ datasets }) => datasets?.map(datasetName).join(", ");

const modelList = () =>
  state.models.length === 0
    ? empty("There are no models yet. Train one under ", link("Data", "data"), ".")
    : table("Models", state.models, {
        Name: ({ id, name }) => link(name ?? id, "models", id),
        Kind: kindOf,
        System: (model) => (isBlackBox(model) ? FROM_LOG : model.system),
        Data: dataOf,
        "Fit, held back": ({ fit }) => worstFit(fit?.test?.fit_percent),
        Fit: ({ fit }) => worstFit(fit?.fit_percent),
        Status: ({ fit }) => fit?.status && badge(fit.status),
        Created: ({ created }) => formatMoment(created),
      });

function networkDetails(model) {
  const variables = [...model.states, ...model.controls, ...(model.inputs ?? [])];
  const widths = model.layers && [variables.length, ...model.layers.map((layer) => layer.weights.length)];
  return [
    facts({
      States: model.states.join(", "),
      Controls: model.controls.join(", "),
      Inputs: model.inputs?.join(", "),
      Outputs: model.outputs?.join(", "),
      Layers: widths?.join(" → "),
      Activation: [...new Set(model.layers?.map((layer) => layer.activation).filter(Boolean))].join(", "),
      "Dead times": Object.entries(model.dead_times ?? {})
        .map(([name, time]) => `${name}: ${formatNumber(time)}`)
        .join(", "),
    }),
    model.data_min &&
      table("Range of the training data", [...variables.keys()], {
        "Trained on": (i) => variables[i],
        From: (i) => formatNumber(model.data_min[i]),
        To: (i) => formatNumber(model.data_max?.[i]),
      }),
  ];
}

async function compareWithData({ id, model }) {
  const fromLog = typeof model.system === "object";
  if (fromLog) state.data.blackBox.comparing.texts["/model"] = id;
  else if (!(await chooseModel(id))) return;
  state.data.withSystem = !fromLog;
  const trainedOn = model.datasets?.find((own) => state.datasets.some((dataset) => dataset.id === own));
  if (!state.data.dataset && trainedOn) await chooseDataset(trainedOn);
  go("data");
}

async function deleteModel({ id, model }) {
  if (!(await confirmDeletion(`the model ${model.name ?? id}`))) return;
  await remove("models", id);
  go("models");
}

function modelDetails(shown) {
  const { id, model, curves } = shown,
    { fit } = model,
    { form } = state.model;
  const act = (label, action, style) => button(label, () => attempt(form, action), style);
  return [
    facts({
      Kind: kindOf(model),
      System: typeof model.system === "object" ? FROM_LOG : model.system,
      Data: dataOf(model),
      Status: fit?.status && badge(fit.status),
      Id: id,
    }),
    model.description && hint(model.description),
    notices([fit?.reason]),
    fit && fitTable(fit),
    model.kind === "parametric" ? parameterTable(model.parameters, fit?.standard_errors) : networkDetails(model),
    chartGrid(curves.map(([name, curve]) => curveChart(name, curve))),
    actions(
      act("Use in a controller", () => useModel(id, "control"), "primary"),
      act("Use in a plan", () => useModel(id, "plan")),
      act("Compare with data", () => compareWithData(shown)),
      act("Download JSON", () => download("models", id)),
      act("Delete", () => deleteModel(shown), "danger"),
    ),
    problemAt(form),
  ];
}

async function load() {
  const { id } = state;
  update(state.model, { shown: state.model.shown?.id === id ? state.model.shown : null });
  state.model.form.problem = null;
  if (!id) return;
  const model = await get("models", id);
  // A function that has no range of data has no curve to show.
  const curves = await Promise.all(
    Object.entries({ ...model.functions, ...model.tables })
      .filter(([, own]) => own.axes || own.data_min)
      .map(async ([name]) => [name, await post("curve", { model: id, function: name })]),
  );
  if (state.id === id) update(state.model, { shown: { id, model, curves } });
}

function draw() {
  const {
      id,
      model: { shown },
    } = state,
    isLoaded = id && shown?.id === id;
  return [
    element(
      "div.heading",
      {},
      element("h1", {}, isLoaded ? (shown.model.name ?? id) : "Models"),
      id && link("← All models", "models"),
    ),
    (isLoaded || !id) && element("section.card", { "aria-label": "Models" }, id ? modelDetails(shown) : modelList()),
  ];
}

export const modelsView = {
  title: "Models",
  draw,
  load,
  tick: async () => state.id || Promise.all([refreshDatasets(), refreshModels()]),
};
