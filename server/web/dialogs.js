// Modal questions.
import { actions, button, element, hint, submitButton } from "./dom.js";
import { state, update } from "./state.js";

/** Resolves to the dialog's form if it was accepted, and else to null. */
const ask = (title, content, acceptLabel) =>
  new Promise((resolve) => {
    state.question?.resolve(null);
    update(state, { question: { title, content, acceptLabel, resolve } });
  });

const showModal = (dialog) => dialog?.showModal();

export function questionDialog({ title, content, acceptLabel, resolve }) {
  const answer = (dialog, form) => {
    resolve(form);
    dialog.close(); // which gives the focus back
    update(state, { question: null });
  };
  const onSubmit = (event) => {
    event.preventDefault();
    answer(event.target.parentNode, event.target);
  };
  const cancel = ({ target }) => answer(target.closest("dialog"), null);
  return element(
    "dialog",
    { key: title, ref: showModal, "aria-label": title, onCancel: cancel },
    element(
      "form",
      { onSubmit },
      element("h2", {}, title),
      content,
      actions(button("Cancel", cancel), submitButton(acceptLabel)),
    ),
  );
}

export const confirmDeletion = (what, consequence = "This cannot be undone.") =>
  ask(`Delete ${what}?`, hint(consequence), "Delete");

export const confirmReplacing = (name) =>
  ask(`Replace ${name}?`, hint("You already have a system of this name."), "Replace");

export const confirmOverwriting = (name) =>
  ask(`Overwrite ${name}?`, hint("It has been changed or deleted elsewhere since it was opened here."), "Overwrite");

export const confirmDiscarding = () =>
  ask("Discard your changes?", hint("The system has changes that are not saved."), "Discard");

export const confirmPairing = (name) =>
  ask(`Use it with ${name}?`, hint("This model does not record which system it is for."), "Use it");

/** Resolves to the token, or to null if the user gives none. `refusal` is the last token's problem, if any. */
export async function askForToken(refusal) {
  // A header cannot carry other characters.
  const input = element("input", {
    type: "password",
    name: "token",
    required: true,
    pattern: "[ -~]+",
    autoComplete: "off",
  });
  const form = await ask(
    "This daemon needs its token",
    [
      hint("It is the text of the daemon's --token-file. This tab keeps it until it is closed."),
      element("label.field", {}, element("span", {}, "Token"), input),
      refusal &&
        element(
          "p.problem",
          { role: "alert" },
          refusal.type === "costate:insufficient_scope" ? "That token may not do this." : "That token was refused.",
        ),
    ],
    "Continue",
  );
  return form && form.elements.token.value.trim();
}
