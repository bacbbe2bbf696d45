// Showing what went wrong, at the field that caused it.
import { Problem } from "./api.js";
import { element, uniqueId } from "./dom.js";
import { controlsIn } from "./form.js";

const EXCERPT_CHARACTERS = 30; // on each side of a mistake

/** The control with this pointer; or else its group, a control within it, or the nearest one above. */
function placeOf(root, pointer) {
  const controls = controlsIn(root);
  const groups = [...root.querySelectorAll("[data-group]:enabled")];
  for (let path = pointer; path; path = path.slice(0, path.lastIndexOf("/"))) {
    const place = controls.findLast((control) => control.dataset.pointer === path) ??
      groups.find((group) => group.dataset.group === path) ??
      (path === pointer && controls.find((control) => control.dataset.pointer.startsWith(`${path}/`)));
    if (place) return place;
  }
  return null;
}

/** Selects the word at that column, and returns an excerpt with that word marked. */
function markColumn(input, column) {
  if (!column || !input.setSelectionRange) return null;
  const text = input.value;
  const start = Math.min(column - 1, text.length);
  const end = start + (text.slice(start).match(/^\w+/)?.[0].length ?? 1);
  input.setSelectionRange(start, end);
  return element("code", {}, text.slice(Math.max(0, start - EXCERPT_CHARACTERS), start),
    element("mark", {}, text.slice(start, end) || " "), text.slice(end, end + EXCERPT_CHARACTERS));
}

export const sentence = (message) => message.charAt(0).toUpperCase() + message.slice(1);

export function clearProblems(root) {
  for (const note of root.querySelectorAll("[data-transient]")) note.remove();
  for (const control of root.querySelectorAll("[aria-invalid]")) {
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-describedby");
  }
}

function showProblem(root, { message, pointer, column }) {
  const note = element("p.problem", { role: "alert", id: uniqueId(), "data-transient": true }, sentence(message));
  const place = placeOf(root, pointer);
  if (!place) {
    if (pointer) note.append(` (at ${pointer})`);
    root.append(note);
  } else if (place.matches("fieldset")) {
    place.append(note);
  } else {
    (place.closest(".row") ?? place.closest("label")).after(note);
    place.setAttribute("aria-invalid", "true");
    place.setAttribute("aria-describedby", note.id);
  }
  note.closest("details")?.setAttribute("open", "");
  if (place?.dataset.pointer) {
    place.focus();
    note.append(markColumn(place, column) ?? "");
  }
  note.scrollIntoView({ block: "nearest" });
}

/** Runs an action, and shows within `root` why it failed, if it does. */
export async function attempt(root, action) {
  clearProblems(root);
  try {
    await action();
  } catch (error) {
    if (error.name === "AbortError") return;
    showProblem(root, error);
    if (!(error instanceof Problem)) reportError(error);
  }
}

/** A form that runs `submit`, once at a time, and shows its problems. */
export function form(submit, ...children) {
  const node = element("form", { novalidate: true }, children);
  node.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (node.ariaBusy) return;
    node.ariaBusy = "true";
    await attempt(node, submit);
    node.ariaBusy = null;
  });
  return node;
}
