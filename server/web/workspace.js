// The stored systems, and the chosen one, which the views share.
import { getWithEtag, listAll } from "./api.js";
import { confirmDiscarding } from "./dialogs.js";

const CHOICE_KEY = "costate.system";
const FIRST_SYSTEM = "cart_pole";

export const namesOf = (variables = []) => variables.map((variable) => variable.name);

/** Sends "system" when one is chosen or saved, and "unsaved" when that flag is set. */
class Workspace extends EventTarget {
  systems = [];
  system = null;
  etag = null; // of the system, as it was read
  #unsaved = false;
  #wanted = null;

  get unsaved() {
    return this.#unsaved;
  }

  set unsaved(unsaved) {
    this.#unsaved = unsaved;
    this.dispatchEvent(new Event("unsaved"));
  }

  get isBuiltIn() {
    return this.systems.some(({ id, built_in }) => built_in && id === this.system.id);
  }

  /** Calls `listener(system, isAnother)`, where `isAnother` is false if the same system was only saved again. */
  onSystem(listener) {
    this.addEventListener("system", ({ detail }) => listener(this.system, detail));
  }

  async mayDiscard() {
    return !this.unsaved || confirmDiscarding();
  }

  async choose(id) {
    this.#wanted = id;
    const [system, etag] = await getWithEtag("systems", id);
    if (this.#wanted !== id) return;
    const isAnother = id !== this.system?.id;
    this.system = system;
    this.etag = etag;
    this.unsaved = false;
    localStorage.setItem(CHOICE_KEY, id);
    this.dispatchEvent(new CustomEvent("system", { detail: isAnother }));
  }

  /** Lists the systems afresh, and chooses this one if it is there. */
  async reload(id = localStorage.getItem(CHOICE_KEY)) {
    this.systems = await listAll("systems");
    await this.choose(this.systems.some((system) => system.id === id) ? id : FIRST_SYSTEM);
  }
}

export const workspace = new Workspace();
