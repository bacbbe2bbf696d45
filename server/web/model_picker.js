// Choosing among the models that suit a system. A model does not name its system, so they are matched by their names.
import { get, listPage } from "./api.js";
import { formatMoment } from "./format.js";
import { select, setChoices } from "./form.js";
import { namesOf, workspace } from "./workspace.js";

const MOST_OFFERED = 100; // the newest; an older one is offered once it is chosen under Models

const parametricModels = new Map(); // by id: a summary lacks the parameters, and a model never changes

export function suits(model, system) {
  const within = (names, known) => (names ?? []).every((name) => known.includes(name));
  if (model.kind === "parametric") return within(Object.keys(model.parameters), Object.keys(system.parameters ?? {}));
  return model.states.length === system.states.length && within(model.states, namesOf(system.states)) &&
    within(model.controls, namesOf(system.controls));
}

export const kindOf = (model) => (model.residual ? "neural residual" : model.kind);

async function withParameters(summary) {
  if (summary.kind !== "parametric") return summary;
  if (!parametricModels.has(summary.id)) parametricModels.set(summary.id, await get("models", summary.id));
  return { ...parametricModels.get(summary.id), ...summary };
}

function labelOf(model) {
  return [model.name ?? kindOf(model), model.created ? formatMoment(model.created) : model.id].join(", ");
}

/** A select at /model. Its `refresh(id)` lists the models again, and chooses that one if it is given. */
export function modelPicker() {
  const picker = select("/model");
  let latest = 0;
  picker.refresh = async (wanted) => {
    const turn = ++latest;
    if (wanted) setChoices(picker, [wanted], wanted); // so that a later refresh keeps it
    const { items } = await listPage("models", { limit: MOST_OFFERED });
    const models = await Promise.all(items.map(withParameters));
    const chosen = picker.value;
    if (chosen && !models.some(({ id }) => id === chosen)) {
      models.push(...await get("models", chosen).then((model) => [{ ...model, id: chosen }], () => []));
    }
    if (turn !== latest) return;
    const { system } = workspace;
    setChoices(picker, [["", system.dynamics ? "None: use the equations" : "None"],
      ...models.filter((model) => suits(model, system)).map((model) => [model.id, labelOf(model)])]);
  };
  return picker;
}
