// Forms whose controls each carry a JSON pointer. The pointer says both where the control's value goes in the
// request, and which control the daemon means when it refuses one.
import { Problem } from "./api.js";
import { element } from "./dom.js";
import { sentence } from "./format.js";
import { redraw, update } from "./state.js";
import { PARSERS, isObject, keysOf, own } from "./values.js";

const EXCERPT_CHARACTERS = 30; // on each side of a mistake
const CONTAINERS = { object: () => Object.create(null), array: () => [] };

const placesIn = (root) => [...root.querySelectorAll("[data-pointer]")];

function valueOf(control) {
  const { kind, pointer } = control.dataset;
  if (control.matches("fieldset")) return CONTAINERS[kind]?.();
  if (control.type === "checkbox") return kind === "object" && control.checked ? {} : control.checked || undefined;
  const text = control.value.trim();
  if (!text && !control.required) return undefined;
  try {
    if (!text) throw new Error("fill this in, or remove it");
    return PARSERS[kind](text);
  } catch ({ message }) {
    throw new Problem(message, { pointer });
  }
}

/** The document that the controls within an element spell. A group with a kind makes its object or array. */
export function readForm(root) {
  const holder = Object.create(null);
  for (const control of placesIn(root)) {
    const value = valueOf(control);
    if (value === undefined) continue;
    const { pointer } = control.dataset;
    const keys = ["document", ...keysOf(pointer)],
      last = keys.pop();
    const parent = keys.reduce((object, key) => (object[key] ??= Object.create(null)), holder);
    if (Object.hasOwn(parent, last)) throw new Problem(`'${last}' is given twice`, { pointer });
    parent[last] = value;
  }
  return holder.document ?? {};
}

/** The control or group with this pointer; or else a control within it, or the nearest one above. */
function placeOf(root, pointer) {
  const places = placesIn(root);
  const named = (path) => places.findLast(({ dataset }) => dataset.pointer === path);
  let place = named(pointer) ?? (pointer && places.find(({ dataset }) => dataset.pointer.startsWith(`${pointer}/`)));
  for (let path = pointer; !place && path;) place = named((path = path.slice(0, path.lastIndexOf("/"))));
  return place || null;
}

/** Selects the word at that column, and returns it with what stands on either side. */
function markColumn(input, column) {
  const text = input.value;
  const start = Math.min(text.search(/\S|$/) + column - 1, text.length);
  const end = start + (text.slice(start).match(/^\w+/)?.[0].length ?? 1);
  input.setSelectionRange(start, end);
  return [
    text.slice(Math.max(0, start - EXCERPT_CHARACTERS), start),
    text.slice(start, end) || " ",
    text.slice(end, end + EXCERPT_CHARACTERS),
  ];
}

function placeProblem(form, { message, type, pointer = "", column }) {
  const place = form.node && placeOf(form.node, pointer);
  const exact = place?.dataset.pointer === pointer;
  place?.closest("details")?.setAttribute("open", "");
  (place?.matches("fieldset") ? place.querySelector("input, select, textarea") : place)?.focus();
  form.problem = {
    type,
    message: sentence(message) + (pointer && !place?.dataset.pointer ? ` (at ${pointer})` : ""),
    place: place?.dataset.pointer,
    excerpt: exact && column && place.setSelectionRange && markColumn(place, column),
  };
}

/** Runs an action, and shows in a form why it failed, if it does. */
export async function attempt(form, action) {
  update(form, { problem: null });
  try {
    await action();
  } catch (error) {
    if (error.name === "AbortError") return;
    placeProblem(form, error);
    if (!(error instanceof Problem)) reportError(error);
  } finally {
    redraw();
  }
}

const PROBLEM_ID = "field-problem";
const reveal = (node) => node?.scrollIntoView({ block: "nearest" });

/** A form's problem, if that belongs at this pointer; or without one, if it has no place. */
export function problemAt({ problem }, pointer) {
  if (!problem || problem.place !== pointer) return null;
  const [before, word, after] = problem.excerpt || [];
  return element(
    "p.problem",
    { role: "alert", id: pointer && PROBLEM_ID, ref: reveal },
    problem.message,
    word && element("code", {}, before, element("mark", {}, word), after),
  );
}

/** `submit` is given the document. It runs once at a time. */
export function formOf(form, submit, ...children) {
  const onSubmit = async (event) => {
    event.preventDefault();
    if (form.busy) return;
    form.busy = true;
    await attempt(form, () => submit(readForm(event.target), event.nativeEvent.submitter?.value));
    update(form, { busy: false });
  };
  return element(
    "form",
    { noValidate: true, "aria-busy": form.busy, ref: (node) => (form.node = node), onSubmit },
    ...children,
    problemAt(form),
  );
}

/**
 * A labelled control, and its problem. Its text is kept in `cell`, as `[object, key]`: by default in the form, by its
 * pointer. `kind` is one of PARSERS, or "flag". A field with `choices` is a select; each is a value, `[value, label]`,
 * or `{group, choices}`. It begins with its `standard`. One without a pointer is no part of the document.
 */
export function field(form, label, pointer, options = {}) {
  const {
    cell: [holder, key] = [form.texts, pointer ?? label],
    kind = "text",
    size = "narrow",
    choices,
    standard,
    lines,
    ...attributes
  } = options;
  if (standard !== undefined) holder[key] ??= standard;
  const isFlag = kind === "flag" || kind === "object";
  const invalid = pointer !== null && form.problem?.place === pointer;
  const properties = {
    "data-pointer": pointer ?? undefined,
    "data-kind": kind,
    "aria-invalid": invalid || undefined,
    "aria-describedby": invalid ? PROBLEM_ID : undefined,
    [isFlag ? "checked" : "value"]: holder[key] ?? (isFlag ? false : ""),
    onChange: ({ target }) => {
      holder[key] = isFlag ? target.checked : target.value;
      if (invalid) form.problem = null;
      form.onEdit?.();
      redraw();
    },
    ...attributes,
  };
  const caption = element("span", {}, label);
  const typed = { autoComplete: "off", autoCapitalize: "off", spellCheck: false, ...properties };
  const control = isFlag
    ? element("input", { type: "checkbox", ...properties })
    : choices
      ? element("select", properties, choices.map(option))
      : lines
        ? element("textarea", { rows: lines, ...typed })
        : element("input", typed);
  return element(
    React.Fragment,
    { key: options.cell ? undefined : key },
    isFlag ? element("label.check", {}, control, caption) : element(`label.field.${size}`, {}, caption, control),
    pointer !== null && problemAt(form, pointer),
  );
}

function option(choice) {
  if (choice.group)
    return choice.choices.length > 0 && element("optgroup", { label: choice.group }, choice.choices.map(option));
  const [value, label] = Array.isArray(choice) ? choice : [choice, choice];
  return element("option", { key: value, value }, label);
}

export const numberField = (form, label, pointer, placeholder, options = {}) =>
  field(form, label, pointer, { kind: "number", placeholder, ...options });

/** The first choice is the daemon's default, and is left out of the request. */
export const choiceField = (form, label, pointer, [first, ...others], size = "medium") =>
  field(form, label, pointer, { choices: [["", first], ...others], size });

/** A select that acts at once, and belongs to no form. */
export const picker = (label, value, choices, onPick, size = "medium") =>
  field({}, label, null, { cell: [{ value }, "value"], choices, size, onChange: ({ target }) => onPick(target.value) });

/** With a `kind` of "object" or "array", the document has that even if all its fields are empty. */
export const group = (form, { legend, pointer, kind, style = "group" }, ...children) =>
  element(
    `fieldset.${style}`,
    { "data-pointer": pointer, "data-kind": kind },
    legend && element("legend", {}, legend),
    ...children,
    pointer !== undefined && problemAt(form, pointer),
  );

/** For what a request may have beyond a form's own fields. `withOthers()` merges it in. */
export const otherFields = (form, example) =>
  field(form, "Other fields, as JSON", "/others", { kind: "json", size: "whole", lines: 2, placeholder: example });

function merge(typed, others, path) {
  const members = Object.entries(others).map(([key, other]) => {
    const value = own(typed, key);
    if (value === undefined) return [key, other];
    if (isObject(value) && isObject(other)) return [key, merge(value, other, [...path, key])];
    throw new Problem(`the form already gives ${[...path, key].join(".")}`, { pointer: "/others" });
  });
  return { ...typed, ...Object.fromEntries(members) };
}

export function withOthers({ others = {}, ...request }) {
  if (!isObject(others)) throw new Problem('write an object, as {"name": value}', { pointer: "/others" });
  return merge(request, others, []);
}
