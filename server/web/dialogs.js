// Modal questions.
import { actions, button, element, hint, submitButton, uniqueId } from "./dom.js";

/** Resolves to whether the dialog was accepted. */
function ask(title, content, acceptLabel) {
  const heading = element("h2", { id: uniqueId() }, title);
  const dialog = element("dialog", { "aria-labelledby": heading.id });
  const accept = (event) => {
    event.preventDefault();
    dialog.close("accepted");
  };
  dialog.append(element("form", { onsubmit: accept }, heading, content,
    actions(button("Cancel", () => dialog.close()), submitButton(acceptLabel))));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(dialog.returnValue === "accepted");
  }));
}

export const confirmDeletion = (what) => ask(`Delete ${what}?`, hint("This cannot be undone."), "Delete");

export const confirmReplacing = (name) => ask(`Replace ${name}?`, hint("A system of this name is stored."), "Replace");

export const confirmOverwriting = (name) =>
  ask(`Overwrite ${name}?`, hint("It has been changed or deleted elsewhere since it was opened here."), "Overwrite");

export const confirmDiscarding = () =>
  ask("Discard your changes?", hint("The system has changes that are not saved."), "Discard");

/** Resolves to the token, or to null if the user gives none. `refusal` is the last token's problem, if any. */
export async function askForToken(refusal) {
  // A header cannot carry other characters.
  const input = element("input", { type: "password", required: true, pattern: "[ -~]+", autocomplete: "off" });
  const accepted = await ask("This daemon needs its token", [
    hint("It is the text of the daemon's --token-file. This tab keeps it until it is closed."),
    element("label.field", {}, element("span", {}, "Token"), input),
    refusal && element("p.problem", { role: "alert" },
      refusal.type === "costate:insufficient_scope" ? "That token may not do this." : "That token was refused."),
  ], "Continue");
  return accepted ? input.value.trim() : null;
}
