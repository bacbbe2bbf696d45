// Editing, opening, saving and deleting systems.
import { Problem, callWithEtag, download, listAll, pathOf, remove } from "./api.js";
import { confirmDeletion, confirmOverwriting, confirmReplacing } from "./dialogs.js";
import { actions, button, element, fileButton, hint, submitButton } from "./dom.js";
import { attempt, field, formOf, readForm } from "./form.js";
import { announce, copyTyping, redraw, state, update } from "./state.js";
import { SYSTEM, asJson, draftOf, isUnsaved, newEditor } from "./system_draft.js";
import { adoptSystem, mayDiscard, refreshSystems, storedSystem } from "./systems.js";

const BLANK = { states: [{ name: "x", initial: 0 }], controls: [{ name: "u" }], dynamics: { x: "u" }, horizon: 1 };

/** Resolves to the reply and its tag, or to null if the user keeps what is stored. */
async function store(system, stored) {
  const put = (ifMatch) => callWithEtag("PUT", pathOf("systems", system.name), { body: system, ifMatch });
  try {
    return await (stored?.id === system.name
      ? put(stored.etag)
      : callWithEtag("POST", pathOf("systems"), { body: system }));
  } catch (problem) {
    const builtIn = state.systems.some(({ id, built_in: isBuiltIn }) => isBuiltIn && id === system.name);
    if (builtIn && ["costate:name_taken", "costate:built_in"].includes(problem.type)) {
      throw new Problem(`a built-in system is called ${system.name}; choose another name`, { pointer: "/name" });
    }
    if (problem.type === "costate:precondition_failed") return (await confirmOverwriting(system.name)) && put();
    if (problem.type === "costate:name_taken") return (await confirmReplacing(system.name)) && put();
    throw problem;
  }
}

/** The draft is left as it is, so that nothing is lost that was typed meanwhile. */
async function save(system) {
  if (system.system) throw new Problem('this is a request; keep only the system, which is under "system"');
  if (!system.name) throw new Problem("give the system a name", { pointer: "/name" });
  const { editor } = state,
    { edits } = editor;
  const reply = await store(system, editor.stored);
  if (!reply) return;
  const stored = storedSystem(reply);
  if (editor.stored) copyTyping(editor.stored.id, stored.id);
  Object.assign(editor, { stored, savedEdits: edits, hasSaved: true });
  if (state.editor === editor) adoptSystem(stored, editor);
  announce(`${stored.id} is saved.`);
  update(state, { systems: await listAll("systems") });
}

/** A file is saved at once. If it is refused, it stays in the editor with its mistake shown. */
async function openFile(file) {
  const text = await file.text();
  if (!(await mayDiscard())) return;
  const editor = newEditor(null, {});
  editor.json.text = text;
  try {
    editor.draft = draftOf(JSON.parse(text));
  } catch {
    editor.draft = null; // saving says what is wrong with it
  }
  ReactDOM.flushSync(() => update(state, { editor }));
  editor.form.node?.requestSubmit();
}

async function deleteSystem() {
  const { id, etag } = state.system;
  if (!(await confirmDeletion(`the system ${id}`))) return;
  await remove("systems", id, etag);
  state.editor.savedEdits = state.editor.edits;
  await refreshSystems();
}

function switchMode(editor) {
  const system = readForm(editor.form.node);
  if (editor.draft) return update(editor, { draft: null, json: { text: asJson(system) } });
  editor.draft = draftOf(system);
  if (!editor.draft) throw new Problem("the form cannot show all of this; press Save to see what is wrong");
  return redraw();
}

function statusOf(editor) {
  if (isUnsaved(editor)) return "Not saved yet.";
  if (editor.stored.builtIn) return `${editor.stored.id} is built in, so it is saved under another name.`;
  return editor.hasSaved ? "Saved." : "";
}

function draw() {
  const { editor, system } = state,
    { form } = editor;
  const act = (action) => (given) => attempt(form, () => action(given));
  const begin = async () => (await mayDiscard()) && update(state, { editor: newEditor(null, BLANK) });
  return [
    element(
      "div.heading",
      {},
      element("h1", {}, "System"),
      actions(
        button("New", act(begin)),
        fileButton("Open a file…", ".json", act(openFile)),
        button(
          editor.draft ? "Edit as JSON" : "Edit as a form",
          act(() => switchMode(editor)),
        ),
        editor.stored &&
          button(
            isUnsaved(editor) ? "Download the saved one" : "Download JSON",
            act(() => download("systems", system.id)),
          ),
        editor.stored && !system.builtIn && button("Delete", act(deleteSystem), "danger"),
      ),
    ),
    element(
      "section.card.editor",
      { "aria-label": "Editor" },
      formOf(
        form,
        save,
        editor.draft
          ? SYSTEM.draw(form, editor.draft, "")
          : field(form, "The system as JSON", "", {
              kind: "json",
              cell: [editor.json, "text"],
              size: "code",
              lines: 24,
            }),
        element("div.actions.sticky", {}, submitButton("Save"), hint(statusOf(editor))),
      ),
    ),
  ];
}

export const systemView = { title: "System", draw };
