// The parts that an editor of a JSON document is made of. A shape's `open(value)` gives a draft, which holds what is
// typed, or throws if no control could show that value. Its `draw(form, draft, pointer)` gives the controls.
import { button, element, row } from "./dom.js";
import { field, group } from "./form.js";
import { redraw } from "./state.js";
import { PARSERS, isObject, pointerTo, textOf } from "./values.js";

export class Unfit extends Error {}

function insist(condition) {
  if (!condition) throw new Unfit();
}

/** `options` are a field's. One that is `rare` is shown only if it has a value, or under "More". */
export function leaf(label, kind, { rare = false, ...options } = {}) {
  return {
    rare,
    open(value) {
      if (kind === "flag") {
        insist(value === undefined || typeof value === "boolean");
        return { text: value };
      }
      insist(kind !== "list" || value === undefined || Array.isArray(value));
      const text = textOf(value, kind);
      insist(!text || survives(text, kind, value));
      insist(!options.choices || !text || options.choices.flat().includes(text));
      return { text };
    },
    draw: (form, draft, pointer, more) =>
      field(form, label, pointer, { kind, cell: [draft, "text"], ...options, ...more }),
  };
}

/** Whether a text says just what the value did. A number may become an expression. */
function survives(text, kind, value) {
  if (kind === "text" || kind === "formula") return ["string", "number"].includes(typeof value);
  try {
    return JSON.stringify(PARSERS[kind](text)) === JSON.stringify(value);
  } catch {
    return false;
  }
}

const isFilled = (draft) => Boolean(draft.text || draft.items?.length);

/** An object. If only its member `short` is filled, it is written as that member's value alone. */
export function record(members, { short } = {}) {
  const entries = Object.entries(members);
  return {
    open(value = {}) {
      const given = isObject(value) ? value : { [short]: value };
      insist(Object.keys(given).every((key) => Object.hasOwn(members, key)));
      // The daemon takes null for absent, but for where it lifts a bound.
      const opened = entries.map(([key, shape]) => [
        key,
        shape.open(given[key] === null && !shape.keepsNull ? undefined : given[key]),
      ]);
      return {
        members: Object.fromEntries(opened),
        shown: opened.filter(([, own]) => isFilled(own)).map(([key]) => key),
      };
    },
    draw(form, draft, pointer) {
      const isShort = short && entries.every(([key]) => key === short || !isFilled(draft.members[key]));
      const isShown = ([key, shape]) => !shape.rare || draft.shown.includes(key);
      const showAll = ({ target }) => {
        const fields = target.parentNode;
        const before = new Set(fields.querySelectorAll("input, button"));
        draft.shown = Object.keys(members);
        ReactDOM.flushSync(redraw);
        [...fields.querySelectorAll("input, button")].find((control) => !before.has(control))?.focus();
      };
      return group(
        form,
        { pointer: isShort ? undefined : pointer, kind: "object", style: "members" },
        entries
          .filter(isShown)
          .map(([key, shape]) =>
            element(
              React.Fragment,
              { key },
              isShort && key === short
                ? shape.draw(form, draft.members[key], pointer, { required: true })
                : shape.draw(form, draft.members[key], shape.pointerOf?.(draft) ?? pointer + pointerTo(key)),
            ),
          ),
        !entries.every(isShown) && button("More", showAll, "quiet"),
      );
    },
  };
}

/** A number; or, if `freeLabel` is ticked, a range in which a plan chooses it. */
export function numberOrRange(label, freeLabel) {
  const number = leaf(label, "number");
  const range = record({ min: leaf("Least", "number"), max: leaf("Most", "number"), guess: leaf("Guess", "number") });
  return {
    open: (value) => ({
      free: isObject(value),
      number: number.open(isObject(value) ? undefined : value),
      range: range.open(isObject(value) ? value : { guess: value }),
    }),
    draw: (form, draft, pointer, more) => [
      field(form, freeLabel, null, { kind: "flag", cell: [draft, "free"] }),
      draft.free ? range.draw(form, draft.range, pointer) : number.draw(form, draft.number, pointer, more),
    ],
  };
}

let lastKey = 0;

/** Rows that can be added and removed. With `named`, they are an object's members, and else an array's items. */
function rows(named, legend, noun, item, { rare = false } = {}) {
  const newRow = (name, value) => ({ key: ++lastKey, name, draft: item.open(value) });
  const change =
    (form, action) =>
    ({ target }) => {
      const list = target.closest("fieldset.rows");
      const focused = action();
      form.problem = null; // its pointer may now be another row's
      form.onEdit();
      ReactDOM.flushSync(redraw);
      (focused
        ? [...list.querySelectorAll(":scope > .row")].at(-1).querySelector("input, textarea")
        : list.querySelector(":scope > .add")
      ).focus();
    };
  return {
    rare,
    open(value = named ? {} : []) {
      insist(named ? isObject(value) && !Object.values(value).includes(null) : Array.isArray(value));
      return { items: Object.entries(value).map(([name, each]) => newRow(name, each)) };
    },
    draw(form, { items }, pointer) {
      const drawRow = (each, index) =>
        element(
          "div.row",
          { key: each.key },
          named && field(form, "Name", null, { cell: [each, "name"], size: "medium" }),
          item.draw(form, each.draft, pointer + pointerTo(named ? each.name.trim() : index), { required: true }),
          button(
            "×",
            change(form, () => void items.splice(index, 1)),
            "remove",
            { "aria-label": `Remove ${noun}` },
          ),
        );
      const kind = items.length === 0 ? undefined : named ? "object" : "array";
      return group(
        form,
        { legend: (rare || items.length > 0) && legend, pointer, kind, style: `rows.${noun.replaceAll(" ", "-")}` },
        items.map(drawRow),
        button(
          `Add ${noun}`,
          change(form, () => items.push(newRow(""))),
          "quiet.add",
        ),
      );
    },
  };
}

export const list = (...parts) => rows(false, ...parts);
export const map = (...parts) => rows(true, ...parts);

/** A shape on a line of its own. */
export const line = (shape) => ({ ...shape, draw: (...given) => row(shape.draw(...given)) });
