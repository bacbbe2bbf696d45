// Building elements. Strings always become text nodes, so nothing that a user wrote is ever read as markup.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `element("p.hint", {title: "..."}, children...)`. Keys that begin with "on" are listeners. */
export function element(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== null && value !== false) {
      node.setAttribute(name, value === true ? "" : value);
    }
  }
  return fill(node, children);
}

/** Replaces the children. Lists are flattened, and what is false, null or empty is left out. */
export function fill(node, ...children) {
  node.replaceChildren(...present(children));
  return node;
}

let lastId = 0;
export const uniqueId = () => `element-${++lastId}`;

export const button = (label, onclick, style = "plain") =>
  element(`button.${style}`, { type: "button", onclick }, label);

export const submitButton = (label) => element("button.primary", { type: "submit" }, label);

export const actions = (...children) => element("div.actions", {}, children);

export const hint = (...children) => element("p.hint", {}, children);

export const notice = (...children) => element("p.notice", {}, children);

export const card = (title, ...children) => element("section.card", {}, element("h2", {}, title), children);

export const disclosure = (title, ...children) => element("details", {}, element("summary", {}, title), children);

/** A button that opens the file chooser. */
export function fileButton(label, accept, onfile) {
  const input = element("input", { type: "file", accept, hidden: true });
  input.addEventListener("change", () => {
    const [file] = input.files;
    input.value = ""; // so that the same file can be chosen again
    if (file) onfile(file);
  });
  return [button(label, () => input.click()), input];
}

/** Labelled values, without those that are absent. */
export function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => value !== undefined && value !== null && value !== "");
  return element("dl.facts", {}, known.map(([label, value]) =>
    element("div", {}, element("dt", {}, label), element("dd", {}, value))));
}

export function table(label, headings, rows) {
  const head = element("tr", {}, headings.map((heading) => element("th", { scope: "col" }, heading)));
  const body = rows.map((cells) => element("tr", {}, cells.map((cell) => element("td", {}, cell))));
  return element("div.scroller", { tabindex: 0, role: "region", "aria-label": label },
    element("table", {}, element("thead", {}, head), element("tbody", {}, body)));
}

const GOOD_STATUSES = ["optimal", "ok", "converged", "early_stop", "succeeded"];
const BAD_STATUSES = ["failed", "infeasible", "diverged", "stalled", "poor_fit"];

export function badge(status) {
  const tone = GOOD_STATUSES.includes(status) ? "good" : BAD_STATUSES.includes(status) ? "bad" : "neutral";
  return element(`span.badge.${tone}`, {}, status.replaceAll("_", " "));
}
