// Forms whose controls each carry a JSON pointer. The pointer says both where the control's value goes in the
// request, and which control the daemon means when it refuses one.
import { Problem } from "./api.js";
import { element, fill } from "./dom.js";

export const pointerTo = (...keys) =>
  keys.map((key) => `/${String(key).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");

const keysOf = (pointer) => pointer.split("/").slice(1).map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));

/** Free text, or an expression. */
export const textInput = (pointer, attributes = {}) =>
  element("input", { "data-pointer": pointer, autocomplete: "off", autocapitalize: "off", spellcheck: "false",
    ...attributes });

/** A number, or a list of them between commas. Anything else goes as it is, for the daemon to refuse in its words. */
export function numberInput(pointer, { value, list = false, ...attributes } = {}) {
  const text = Array.isArray(value) ? `[${value.join(", ")}]` : value;
  return textInput(pointer, { "data-type": list ? "list" : "number", value: text, ...attributes });
}

/** Any value, as JSON. Text that does not parse goes as it is, for the daemon to refuse. */
export const jsonInput = (pointer, value) =>
  element("textarea", { "data-pointer": pointer, "data-type": "json", spellcheck: "false", rows: 4 },
    value === undefined ? "" : JSON.stringify(value));

export const checkbox = (pointer, attributes = {}) =>
  element("input", { type: "checkbox", "data-pointer": pointer, ...attributes });

/** Each choice is a value, or `[value, label]`. The chosen one stays if it is still there. */
export function setChoices(control, choices, value = control.value) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  return fill(control, pairs.map(([key, label]) => element("option", { value: key, selected: key === value }, label)));
}

export const select = (pointer, choices = [], value = "") =>
  setChoices(element("select", { "data-pointer": pointer }), choices, value);

/** A choice that is left out of the request until it is made. */
export const optionalSelect = (pointer, [standard, ...others]) => select(pointer, [["", standard], ...others]);

export function field(label, control, style = "narrow") {
  const caption = element("span", {}, label);
  return control.type === "checkbox"
    ? element("label.check", {}, control, caption)
    : element(`label.field.${style}`, {}, caption, control);
}

export const row = (...fields) => element("div.row", {}, fields);

export const group = (legend, pointer, ...children) =>
  element("fieldset", { "data-group": pointer }, legend && element("legend", {}, legend), children);

/** Shows a group, or hides it and leaves it out of the request. */
export function setActive(fieldset, active) {
  fieldset.hidden = fieldset.disabled = !active;
}

const numberOrText = (text) => (text.trim() && Number.isFinite(Number(text)) ? Number(text) : text);

function parsedOrText(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function valueOf(control) {
  if (control.type === "checkbox") return control.checked || undefined;
  const text = control.value;
  if (!text.trim()) return control.required ? "" : undefined;
  if (!control.dataset.type) return text;
  if (control.dataset.type === "json") return parsedOrText(text);
  // Only brackets make a number into a list, lest a decimal comma do so unseen.
  const [, bracketed] = text.match(/^\s*\[(.*)\]\s*$/) ?? [];
  const list = bracketed ?? (control.dataset.type === "list" ? text : undefined);
  return list === undefined ? numberOrText(text) : list.split(",").map(numberOrText);
}

export const controlsIn = (root) => [...root.querySelectorAll("[data-pointer]:enabled")];

/** Puts the values of the filled controls into `document`. Lists must be there already. */
export function readForm(root, document = {}) {
  for (const control of controlsIn(root)) {
    const value = valueOf(control);
    if (value === undefined) continue;
    const keys = keysOf(control.dataset.pointer);
    const last = keys.pop();
    const parent = keys.reduce((object, key) => (object[key] ??= Object.create(null)), document);
    if (Object.hasOwn(parent, last)) throw new Problem(`'${last}' is given twice`, { pointer: control.dataset.pointer });
    parent[last] = value;
  }
  return document;
}
