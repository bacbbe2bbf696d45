// Editing, saving and deleting systems.
import { call, download, pathOf, remove } from "./api.js";
import { confirmDeletion, confirmOverwriting, confirmReplacing } from "./dialogs.js";
import { actions, button, element, fileButton, fill, submitButton } from "./dom.js";
import { attempt, clearProblems, form } from "./problems.js";
import { readSystem, systemFields } from "./system_form.js";
import { workspace } from "./workspace.js";

const NEW_SYSTEM = {
  name: "my_system",
  states: [{ name: "x", initial: 1 }],
  controls: [{ name: "u", min: -1, max: 1 }],
  dynamics: { x: "u - x" },
  running_cost: "x^2 + u^2",
  horizon: 5,
};

async function parseOrNull(file) {
  try {
    const system = JSON.parse(await file.text());
    systemFields(system); // throws if it has not even a system's shape
    return system;
  } catch {
    return null;
  }
}

export function systemView() {
  let storedName = null; // of the system that saving replaces; under any other name it makes a new one
  const status = element("span.hint", { role: "status" });
  const fields = element("div", { oninput: () => (workspace.unsaved = true) });
  const deleteButton = button("Delete", () => attempt(editor, deleteSystem), "danger");
  const downloadButton = button("Download", () => attempt(editor, () => download("systems", workspace.system.id)));
  const editor = form(save, fields, element("div.actions.sticky", {}, submitButton("Save"), status));

  function edit(system, name, message = "") {
    storedName = name;
    deleteButton.hidden = name === null;
    downloadButton.hidden = system.id === undefined;
    clearProblems(editor);
    fill(fields, systemFields(system));
    status.textContent = message;
  }

  function editUnsaved(system, name = null) {
    edit(system, name);
    workspace.unsaved = true;
  }

  async function store(body, replaced, ifMatch) {
    const [method, path] = replaced ? ["PUT", pathOf("systems", replaced)] : ["POST", pathOf("systems")];
    const { id } = await call(method, path, { body, ifMatch }).catch((problem) => {
      throw problem.type === "costate:built_in" ? Object.assign(problem, { pointer: "/name" }) : problem;
    });
    await workspace.reload(id);
    fill(status, "Saved. ", element("a", { href: "#/plan" }, "Plan with it"), " or ",
      element("a", { href: "#/learn" }, "learn from data"), ".");
  }

  /** A system that was opened from a file has no tag, but its user has agreed to replace the stored one. */
  const etagOf = (name) => (name === workspace.system.id ? workspace.etag : null);

  async function save() {
    const system = readSystem(fields);
    const replaced = system.name === storedName ? storedName : null;
    try {
      await store(system, replaced, etagOf(replaced));
    } catch (problem) {
      if (problem.type !== "costate:precondition_failed") throw problem;
      if (await confirmOverwriting(replaced)) await store(system, replaced);
    }
  }

  /** The daemon reads the file itself, so that no field is dropped unseen. One that it refuses opens for mending. */
  async function open(file) {
    const system = await parseOrNull(file);
    const replaced = workspace.systems.find(({ id, built_in }) => id === system?.name && !built_in)?.id ?? null;
    if (!await workspace.mayDiscard() || (replaced && !await confirmReplacing(replaced))) return;
    try {
      await store(file, replaced);
    } catch (problem) {
      if (system) {
        editUnsaved(system, replaced);
        readSystem(fields); // gives the rows their pointers
      }
      throw problem;
    }
  }

  async function deleteSystem() {
    if (!await confirmDeletion(`the system ${storedName}`)) return;
    await remove("systems", storedName, etagOf(storedName));
    await workspace.reload();
  }

  workspace.addEventListener("unsaved", () => workspace.unsaved && fill(status, "Not saved yet."));
  workspace.onSystem((system) => (workspace.isBuiltIn
    ? edit({ ...system, name: `${system.name}_copy` }, null, `${system.name} is built in, so saving makes a copy.`)
    : edit(system, system.name)));

  const toolbar = actions(
    button("New", async () => await workspace.mayDiscard() && editUnsaved(NEW_SYSTEM)),
    fileButton("Open JSON…", ".json,application/json", (file) => attempt(editor, () => open(file))),
    downloadButton, deleteButton);
  return { title: "System", toolbar, content: element("section.card", {}, editor) };
}
