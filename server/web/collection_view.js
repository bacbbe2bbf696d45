// A collection as a paged table, or one of its items in detail.
import { listPage, remove } from "./api.js";
import { confirmDeletion } from "./dialogs.js";
import { actions, button, element, fill, table } from "./dom.js";
import { attempt } from "./problems.js";

const PAGE_ITEMS = 20;

/**
 * `columns` maps each heading to a function of an item. `filters` is an optional row of controls, which `query()`
 * reads. `describe(id, outlet, signal)` fills in the details, and resolves to the buttons that go with them.
 */
export function collectionView({ title, collection, noun, columns, empty, filters, query, describe }) {
  const home = `#/${collection}`;
  let cursors = [null]; // of each page up to the one shown
  let next = null;
  let showing = new AbortController();
  const items = element("div");
  const newer = button("Newer", () => turnTo(cursors.slice(0, -1)));
  const older = button("Older", () => turnTo([...cursors, next]));
  const refresh = button("Refresh", () => turnTo(cursors));
  const list = element("section.card", {}, filters, items, actions(newer, older, refresh));
  const details = element("section.card");
  filters?.addEventListener("change", () => turnTo([null]));

  function begin() {
    showing.abort();
    showing = new AbortController();
    return showing.signal;
  }

  const rowOf = (item) => [element("a", { href: `${home}/${encodeURIComponent(item.id)}` }, item.id),
    ...Object.values(columns).map((cellOf) => cellOf(item))];

  const turnTo = (wanted) => attempt(list, async () => {
    const signal = begin();
    const page = await listPage(collection, { limit: PAGE_ITEMS, cursor: wanted.at(-1), ...query?.() });
    signal.throwIfAborted();
    if (!page.items.length && wanted.length > 1) return turnTo(wanted.slice(0, -1));
    [cursors, next] = [wanted, page.next];
    newer.disabled = cursors.length === 1;
    older.disabled = !next;
    return fill(items, page.items.length
      ? table(title, ["Id", ...Object.keys(columns)], page.items.map(rowOf))
      : element("p.empty", {}, empty));
  });

  async function deleteItem(id) {
    if (!await confirmDeletion(`the ${noun} ${id}`)) return;
    await remove(collection, id);
    location.hash = home;
  }

  async function open(id) {
    const outlet = element("div.outlet");
    fill(details, element("a", { href: home }, `← All ${collection}`), element("h2", {}, id), outlet);
    const buttons = await describe(id, outlet, begin());
    outlet.append(actions(buttons, button("Delete", () => attempt(details, () => deleteItem(id)), "danger")));
  }

  return {
    title,
    content: [list, details],
    show(id) {
      [list.hidden, details.hidden] = [Boolean(id), !id];
      return id ? attempt(details, () => open(id)) : turnTo(cursors);
    },
    hide: begin,
  };
}
