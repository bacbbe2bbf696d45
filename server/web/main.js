// Starts the page, and shows the view that the address names: #/VIEW, or #/VIEW/ID.
import { element, fill } from "./dom.js";
import { jobsView } from "./jobs_view.js";
import { learnView } from "./learn_view.js";
import { modelsView } from "./models_view.js";
import { planView } from "./plan_view.js";
import { attempt } from "./problems.js";
import { systemView } from "./system_view.js";
import { workspace } from "./workspace.js";

const FIRST_VIEW = "plan";

const picker = document.getElementById("system-picker");
const pageProblem = document.getElementById("page-problem");
const unsavedNotice = document.getElementById("unsaved");

// A view has a `title` and `content`, and may have a `toolbar`, `show(id)` and `hide()`. Hidden, it keeps its state.
const views = new Map(Object.entries(
  { system: systemView(), plan: planView(), learn: learnView(), jobs: jobsView(), models: modelsView() }));
for (const [name, view] of views) {
  view.node = element("div.view", { id: `${name}-view`, hidden: true },
    element("div.heading", {}, element("h1", {}, view.title), view.toolbar), view.content);
  document.querySelector("main").append(view.node);
}

function address() {
  const [, name, id] = location.hash.split("/");
  return views.has(name) ? { name, id: id && decodeURIComponent(id) } : { name: FIRST_VIEW };
}

function showUnsaved() {
  unsavedNotice.hidden = !workspace.unsaved || !["plan", "learn"].includes(address().name);
}

function route() {
  const { name, id } = address();
  for (const [each, view] of views) {
    view.node.hidden = each !== name;
    document.querySelector(`nav [href="#/${each}"]`).ariaCurrent = each === name ? "page" : null;
    if (each !== name) view.hide?.();
  }
  document.title = `${views.get(name).title} · costate`;
  showUnsaved();
  views.get(name).show?.(id);
}

function listSystems() {
  const options = (label, builtIn) => {
    const systems = workspace.systems.filter((system) => Boolean(system.built_in) === builtIn);
    return systems.length > 0 && element("optgroup", { label }, systems.map(({ id }) => element("option", {}, id)));
  };
  fill(picker, options("Yours", false), options("Built in", true));
  picker.value = workspace.system.id;
}

picker.addEventListener("change", () => attempt(pageProblem, async () => {
  if (await workspace.mayDiscard()) await workspace.choose(picker.value);
  else listSystems();
}));
workspace.addEventListener("unsaved", showUnsaved);
workspace.onSystem(() => {
  listSystems();
  route();
});
addEventListener("hashchange", () => {
  if (!workspace.system) return;
  route();
  scrollTo(0, 0);
});
addEventListener("beforeunload", (event) => workspace.unsaved && event.preventDefault());
// A file that misses the drop zone would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}

attempt(pageProblem, () => workspace.reload());
