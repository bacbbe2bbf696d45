// Starts the page, keeps its state in step with the address and the daemon, and draws it.
import { OFFLINE, call } from "./api.js";
import { controlView } from "./control_view.js";
import { dataView } from "./data_view.js";
import { questionDialog } from "./dialogs.js";
import { element, link, notice } from "./dom.js";
import { attempt, picker, problemAt } from "./form.js";
import { jobsView } from "./jobs_view.js";
import { refreshDatasets } from "./log_panel.js";
import { refreshModels } from "./models.js";
import { modelsView } from "./models_view.js";
import { planView } from "./plan_view.js";
import { addressOf, announce, drawWith, redraw, state, update } from "./state.js";
import { isUnsaved } from "./system_draft.js";
import { systemView } from "./system_view.js";
import { chooseSystem, mayDiscard, refreshSystems } from "./systems.js";

const TICK_MS = 1000;

// A view has a `title` and `draw()`. It may have `load()`, for when it is opened, and `tick()`, while it is in sight.
const VIEWS = new Map(
  Object.entries({
    data: dataView,
    system: systemView,
    models: modelsView,
    plan: planView,
    control: controlView,
    jobs: jobsView,
  }),
);

function systemPicker() {
  const { systems, system } = state;
  const ids = (builtIn) => systems.filter((each) => each.built_in === builtIn).map(({ id }) => id);
  const deleted = systems.some(({ id }) => id === system.id) ? [] : [[system.id, `${system.id} (deleted)`]];
  const choose = (id) => attempt(state.header, async () => (await mayDiscard()) && chooseSystem(id));
  return picker(
    "System",
    system.id,
    [...deleted, { group: "Yours", choices: ids(false) }, { group: "Built in", choices: ids(true) }],
    choose,
    "picker",
  );
}

const navigation = () =>
  element(
    "nav",
    { "aria-label": "Views" },
    [...VIEWS].map(([name, { title }]) =>
      element("a", { href: addressOf(name), "aria-current": name === state.view ? "page" : undefined }, title),
    ),
  );

/** Keeps the rest of the page usable if a view cannot be drawn. */
class Boundary extends React.Component {
  state = { error: null };

  static getDerivedStateFromError = (error) => ({ error });

  render() {
    const { error } = this.state;
    return error ? element("p.problem", { role: "alert" }, `This cannot be shown: ${error}`) : this.props.children;
  }
}

const View = ({ view }) => view.draw();

function page() {
  const view = VIEWS.get(state.view);
  const usesSystem = ["plan", "control"].includes(state.view) || (state.view === "data" && state.data.withSystem);
  return [
    element(
      "header",
      {},
      element("span.brand", {}, element("img", { src: "static/icon.svg", alt: "", width: 24, height: 24 }), "costate"),
      navigation(),
      state.system && systemPicker(),
    ),
    element(
      "main",
      { className: state.view },
      state.offline &&
        element(
          "p.problem.offline",
          { role: "alert" },
          "The daemon does not answer. The page will go on when it is back.",
        ),
      state.header.problem?.type !== OFFLINE && problemAt(state.header),
      usesSystem &&
        isUnsaved(state.editor) &&
        notice("The system has ", link("unsaved changes", "system"), ". The saved one is used here."),
      state.system && element(Boundary, { key: `${state.view}/${state.id}` }, element(View, { view })),
    ),
    element("p.unseen", { role: "status" }, state.announcement),
    state.question && questionDialog(state.question),
  ];
}

const refresh = () =>
  attempt(state.header, async () => {
    await Promise.all([refreshSystems(), refreshModels(), refreshDatasets()]);
    await VIEWS.get(state.view).load?.();
  });

function route() {
  const [, view, id] = location.hash.split("/");
  update(state, VIEWS.has(view) ? { view, id } : { view: "data", id: undefined });
  document.title = `${VIEWS.get(state.view).title} · costate`;
  scrollTo(0, 0);
  refresh();
}

async function reconnect() {
  await call("GET", "healthz");
  state.offline = false;
  announce("The daemon is back.");
  await refresh();
}

async function tick() {
  // A failure shows as the page being offline, or when the user next acts.
  if (state.offline) await reconnect().catch(() => {});
  else if (!document.hidden && state.system)
    await VIEWS.get(state.view)
      .tick?.()
      .catch(() => {});
  setTimeout(tick, TICK_MS);
}

const root = ReactDOM.createRoot(document.getElementById("page"));
const Page = () => page();
drawWith(() => root.render(element(Page)));

const darkScheme = matchMedia("(prefers-color-scheme: dark)");
state.dark = darkScheme.matches;
darkScheme.addEventListener("change", () => update(state, { dark: darkScheme.matches }));
addEventListener("hashchange", route);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("beforeunload", (event) => isUnsaved(state.editor) && event.preventDefault());
// A file that misses the drop zone would otherwise replace the page.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}

redraw();
route();
setTimeout(tick, TICK_MS);
