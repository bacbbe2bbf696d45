// Which models go with which system, and taking one to a view.
import { Problem, get, listPage, post, unless } from "./api.js";
import { confirmPairing } from "./dialogs.js";
import { field } from "./form.js";
import { formatMoment } from "./format.js";
import { go, state, update, workspace } from "./state.js";
import { chooseSystem, mayDiscard, namesOf, outputNames, refreshSystems } from "./systems.js";

const MOST_LISTED = 1000; // the newest
const LONGEST_STEM = 48; // of a system's 64 characters

export async function refreshModels() {
  update(state, { models: (await listPage("models", { limit: MOST_LISTED })).items });
}

export const findModel = (id) => state.models.find((model) => model.id === id);

export const kindOf = (model) => (model.residual ? "neural residual" : model.kind);

export const modelName = (id) => findModel(id)?.name ?? id;

/** Of a summary: whether it was learned from a log alone, and so brings its own system. */
export const isBlackBox = (model) => !model.system && Boolean(model.outputs && model.job);

/** The name under which a black box's system is stored when it is first used. */
function blackBoxSystemId({ id, name = "" }) {
  const stem = name
    .normalize("NFD")
    .replace(/[^\w\s.-]/g, "")
    .replace(/\W+/g, "_")
    .replace(/^_|_$/g, "");
  return `${stem.slice(0, LONGEST_STEM) || "log"}-${id.slice(-6)}`;
}

const isMadeFor = (model, id) => (isBlackBox(model) ? blackBoxSystemId(model) : model.system) === id;

function hasNamesOf(model, system) {
  const within = (names, known) => (names ?? []).every((name) => known.includes(name));
  if (model.kind === "parametric") {
    return within(Object.keys(model.parameters ?? {}), Object.keys(system.parameters ?? {}));
  }
  return (
    model.states.length === system.states.length &&
    within(model.states, namesOf(system.states)) &&
    within(model.controls, namesOf(system.controls)) &&
    within(model.outputs, outputNames(system))
  );
}

export const modelChoice = (model) => [model.id, `${model.name ?? kindOf(model)}, ${formatMoment(model.created)}`];

const needsModel = (system) => !system.dynamics || Boolean(system.functions);

/** The id in a form's field. Until the user chooses, a system that cannot do without one has its newest. */
export function chosenModel({ texts }) {
  const { id, document } = state.system;
  if (needsModel(document)) texts["/model"] ??= state.models.find((model) => isMadeFor(model, id))?.id;
  return texts["/model"] || undefined;
}

/** A select at /model. A chosen model stays chosen when it is deleted, so that no run goes on without it unseen. */
export function modelField(form) {
  const { id, document } = state.system,
    chosen = chosenModel(form);
  const own = state.models.filter((model) => isMadeFor(model, id));
  const others = state.models.filter((model) => !isMadeFor(model, id) && hasNamesOf(model, document));
  const unlisted = chosen && ![...own, ...others].some((model) => model.id === chosen);
  return field(form, "Model", "/model", {
    size: "wide",
    choices: [
      ["", needsModel(document) ? "None" : "None: use the equations"],
      ...(unlisted ? [[chosen, findModel(chosen)?.name ?? "A model that has been deleted"]] : []),
      { group: `Trained for ${id}`, choices: own.map(modelChoice) },
      { group: "Others with the same names", choices: others.map(modelChoice) },
    ],
  });
}

/** Resolves to the id of a model's system, or to null if the user will not say. */
async function systemOf(model) {
  if (typeof model.system === "object") {
    const name = blackBoxSystemId(model);
    const description = `Learned from a log, with the model ${model.name ?? model.id}.`;
    await unless("costate:name_taken", post("systems", { name, description, ...model.system }));
    await refreshSystems();
    return name;
  }
  await refreshSystems();
  if (state.systems.some(({ id }) => id === model.system)) return model.system;
  if (hasNamesOf(model, state.system.document)) return (await confirmPairing(state.system.id)) && state.system.id;
  throw new Problem(
    `${model.system ? `its system, ${model.system}, has been deleted` : "it records no system"}; ` +
      "choose one with the same names at the top, and try again",
  );
}

/** Chooses a model and its system. Resolves to whether it did. */
export async function chooseModel(id) {
  const system = await systemOf({ ...(await get("models", id)), id });
  if (!system || (system !== state.system.id && !(await mayDiscard()))) return false;
  if (system !== state.system.id) await chooseSystem(system);
  const { planning, control, learning } = workspace();
  for (const form of [planning.form, control.form, learning.comparing]) form.texts["/model"] = id;
  return true;
}

export async function useModel(id, view) {
  if (await chooseModel(id)) go(view);
}
