// Choosing a system, and what the views ask of one.
import { callWithEtag, listAll, pathOf, unless } from "./api.js";
import { confirmDiscarding } from "./dialogs.js";
import { isUnsaved, newEditor } from "./system_draft.js";
import { forgetProblems, formsOf, state, update, workspace } from "./state.js";

const CHOICE_KEY = "costate.system";
const FIRST_SYSTEM = "cart_pole";

export const namesOf = (variables) => (variables ?? []).map((variable) => variable.name);

export const outputNames = (system) => [...Object.keys(system.outputs ?? {}), ...namesOf(system.algebraic)];

/** Those of a black box, which mean nothing to the user. */
export const latentStates = (system) =>
  system && !system.dynamics ? namesOf(system.states.filter(({ hidden }) => hidden)) : [];

export const mayDiscard = async () => !isUnsaved(state.editor) || Boolean(await confirmDiscarding());

export const storedSystem = ([document, etag]) => ({
  id: document.id,
  document,
  etag,
  builtIn: state.systems.some(({ id, built_in: builtIn }) => builtIn && id === document.id),
});

const readSystem = async (id) => storedSystem(await callWithEtag("GET", pathOf("systems", id)));

/** Makes it the chosen one. An editor with unsaved changes to it stays, and saving them will ask. */
export function adoptSystem(system, editor = isUnsaved(state.editor) ? state.editor : newEditor(system)) {
  if (system.id === state.system?.id) forgetProblems(formsOf(workspace()));
  localStorage.setItem(CHOICE_KEY, system.id);
  update(state, { system, editor });
}

let wanted = null;

/** Nothing changes unless the daemon gives the system, so the picker always names the one that is used. */
export async function chooseSystem(id) {
  wanted = id;
  const system = await readSystem(id);
  if (wanted === id) adoptSystem(system, newEditor(system));
}

/** Takes up what was saved or deleted elsewhere. */
export async function refreshSystems() {
  update(state, { systems: await listAll("systems") });
  const before = state.system,
    id = before?.id ?? localStorage.getItem(CHOICE_KEY) ?? FIRST_SYSTEM;
  const system = await unless("costate:unknown_system", readSystem(id));
  if (state.system !== before || state.editor?.form.busy) return;
  if (system && system.etag !== before?.etag) adoptSystem(system);
  else if (!system && !isUnsaved(state.editor)) await chooseSystem(FIRST_SYSTEM);
}

/** The chosen system as it is stored now, for a run to record. */
export async function currentSystem() {
  const system = await readSystem(state.system.id);
  if (system.id === state.system.id && system.etag !== state.system.etag) adoptSystem(system);
  return system;
}
