// Browsing models.
import { Problem, download, get } from "./api.js";
import { collectionView } from "./collection_view.js";
import { button, facts, fill, hint, table } from "./dom.js";
import { formatMoment, formatNumber } from "./format.js";
import { kindOf, suits } from "./model_picker.js";
import { attempt } from "./problems.js";
import { parameterTable } from "./results.js";
import { workspace } from "./workspace.js";

function networkDetails(model) {
  const variables = [...model.states, ...model.controls ?? [], ...model.inputs ?? []];
  const layers = model.layers ?? []; // a linear model has none
  const widths = [variables.length, ...layers.map((layer) => layer.weights.length)];
  const activations = new Set(layers.map((layer) => layer.activation).filter(Boolean));
  return [
    facts({
      States: model.states.join(", "),
      Controls: model.controls?.join(", "),
      Inputs: model.inputs?.join(", "),
      Outputs: model.outputs?.join(", "),
      Layers: model.layers && widths.join(" → "),
      Activation: model.layers && [...activations].join(", "),
    }),
    model.data_min && table("Range of the training data", ["Trained on", "From", "To"],
      variables.map((name, i) => [name, formatNumber(model.data_min[i]), formatNumber(model.data_max?.[i])])),
  ];
}

/** Keeps the chosen system if the model suits it, and otherwise takes the newest that it suits. */
async function chooseSystemFor(model) {
  if (suits(model, workspace.system)) return true;
  for (const { id } of workspace.systems) {
    if (!suits(model, await get("systems", id))) continue;
    if (!await workspace.mayDiscard()) return false;
    await workspace.choose(id);
    return true;
  }
  throw new Problem("no system has this model's variables; save one under System first");
}

async function describe(id, outlet) {
  const model = await get("models", id);
  const useIn = (view) => attempt(outlet, async () => {
    if (await chooseSystemFor(model)) location.hash = `#/${view}/${encodeURIComponent(id)}`;
  });
  fill(outlet,
    facts({ Name: model.name, Kind: kindOf(model) }),
    model.description && hint(model.description),
    model.kind === "parametric" ? parameterTable(model) : networkDetails(model));
  return [
    button("Use in a plan", () => useIn("plan"), "primary"),
    button("Compare with data", () => useIn("learn")),
    button("Download JSON", () => attempt(outlet, () => download("models", id))),
  ];
}

export const modelsView = () => collectionView({
  title: "Models",
  collection: "models",
  noun: "model",
  columns: {
    Name: (model) => model.name,
    Kind: kindOf,
    States: (model) => model.states?.join(", "),
    Created: (model) => formatMoment(model.created),
  },
  empty: "There are no models yet. Train one under Learn.",
  describe,
});
