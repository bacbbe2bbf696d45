// The page's elements, for React. Strings always become text, so nothing that a user wrote is read as markup.
import { sentence } from "./format.js";
import { addressOf, state } from "./state.js";

/** `element("p.hint", {title: "..."}, children...)`, or a component in place of the selector. */
export function element(selector, properties = {}, ...children) {
  if (typeof selector !== "string") return React.createElement(selector, properties, ...children);
  const [tag, ...classes] = selector.split(".");
  return React.createElement(tag, { className: classes.join(" ") || undefined, ...properties }, ...children);
}

export const button = (label, onClick, style = "plain", properties = {}) =>
  element(`button.${style}`, { type: "button", onClick, ...properties }, label);

export const submitButton = (label) => element("button.primary", { type: "submit" }, label);

export const link = (label, view, id) => element("a", { href: addressOf(view, id) }, label);

export const actions = (...children) => element("div.actions", {}, ...children);

export const row = (...children) => element("div.row", {}, ...children);

export const hint = (...children) => element("p.hint", {}, ...children);

export const notice = (...children) => element("p.notice", {}, ...children);

export const notices = (messages = []) => messages.filter(Boolean).map((message) => notice(sentence(message)));

export const empty = (...children) => element("p.empty", {}, ...children);

export const heading = (title) => element("h3", {}, title);

export const card = (title, ...children) =>
  element("section.card", { "aria-label": title }, element("h2", {}, title), ...children);

/** It stays as the user left it; until then it is `open` or not. */
export function disclosure({ title, open = false }, ...children) {
  const onToggle = ({ target }) => state.unfolded.set(title, target.open);
  return element(
    "details",
    { key: title, open: state.unfolded.get(title) ?? open, onToggle },
    element("summary", {}, title),
    ...children,
  );
}

/** A button that opens the file chooser. */
export function fileButton(label, accept, onFile) {
  const onChange = ({ target }) => {
    const [file] = target.files;
    target.value = ""; // so that the same file can be chosen again
    if (file) onFile(file);
  };
  return [
    button(label, ({ target }) => target.nextSibling.click()),
    element("input", { type: "file", accept, hidden: true, onChange }),
  ];
}

/** Labelled values, without those that are absent. */
export function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => value || value === 0);
  return element(
    "dl.facts",
    {},
    known.map(([label, value]) => element("div", { key: label }, element("dt", {}, label), element("dd", {}, value))),
  );
}

/** `columns` maps each heading to a function of an item. One that is empty for every item is left out. */
export function table(label, items, columns) {
  const filled = Object.entries(columns)
    .map(([title, cellOf]) => [title, items.map(cellOf)])
    .filter(([, cells]) => cells.some((cell) => cell || cell === 0));
  const head = element(
    "tr",
    {},
    filled.map(([title]) => element("th", { scope: "col" }, title)),
  );
  const body = items.map((item, i) =>
    element(
      "tr",
      { key: item.id ?? i },
      filled.map(([, cells]) => element("td", {}, cells[i])),
    ),
  );
  return element(
    "div.scroller",
    { tabIndex: 0, role: "region", "aria-label": label },
    element("table", {}, element("thead", {}, head), element("tbody", {}, body)),
  );
}

const GOOD_STATUSES = ["optimal", "ok", "converged", "early_stop", "succeeded"];
const BAD_STATUSES = ["failed", "infeasible", "diverged", "stalled", "poor_fit"];

export function badge(status) {
  const tone = GOOD_STATUSES.includes(status) ? "good" : BAD_STATUSES.includes(status) ? "bad" : "neutral";
  return element(`span.badge.${tone}`, {}, status.replaceAll("_", " "));
}
