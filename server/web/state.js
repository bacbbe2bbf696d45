// All that the page knows. A view is a function of this alone; whatever changes it calls redraw().

/** What is typed into a form, by JSON pointer, and how its last submission went. */
export const newForm = (texts = {}) => ({ texts, problem: null, busy: false });

export const state = {
  view: "data",
  id: undefined, // of the item that the view shows
  offline: false,
  dark: false,
  announcement: "",
  question: null,
  unfolded: new Map(), // by a disclosure's title

  // The daemon's lists, newest first.
  systems: [],
  models: [],
  datasets: [],
  controllers: [],

  header: newForm(),
  system: null, // the chosen one as it is stored: {id, document, etag, builtIn}
  editor: null,
  workspaces: new Map(), // by the system's id

  data: {
    form: newForm(),
    dataset: null, // the chosen one, with its series
    reading: null, // the name of a file that is on its way
    doubt: null, // a file that the daemon asks about: {file, settings, problem}
    roles: new Map(), // by a column's header, so that they serve the next log too
    time: "", // the header that was chosen as the time, likewise
    withSystem: false,
    blackBox: null, // the learning that has no system; see newLearning()
  },

  jobs: { form: newForm(), filter: "", cursors: [null], page: null, run: null },
  model: { form: newForm(), shown: null },
  controller: { form: newForm(), shown: null, language: "curl", sensors: new Map() },
};

const newLearning = () => ({ form: newForm(), training: null, comparing: newForm(), comparison: null });
state.data.blackBox = newLearning();

/** The forms and runs of a system. They outlast its saves, and a visit to another. */
export function workspace(id = state.system.id) {
  if (!state.workspaces.has(id)) {
    state.workspaces.set(id, {
      columns: newForm(),
      learning: newLearning(),
      planning: { form: newForm(), runs: [], overlay: "" },
      control: { form: newForm(), run: null },
    });
  }
  return state.workspaces.get(id);
}

export const formsOf = ({ columns, learning, planning, control }) => [
  columns,
  learning.form,
  learning.comparing,
  planning.form,
  control.form,
];

/** For when what they were about has changed. */
export function forgetProblems(forms) {
  for (const form of forms) form.problem = null;
}

/** A system that is saved under a new name begins with what was typed for it, but with none of the runs. */
export function copyTyping(from, to) {
  if (state.workspaces.has(to)) return;
  const originals = formsOf(workspace(from));
  formsOf(workspace(to)).forEach((form, i) => (form.texts = { ...originals[i].texts }));
}

let draw = () => {};

export function drawWith(drawing) {
  draw = drawing;
}

export const redraw = () => draw();

/** Changes some members of a part of the state. */
export function update(part, changes) {
  Object.assign(part, changes);
  redraw();
}

/** For a screen reader. */
export const announce = (announcement) => update(state, { announcement });

export const addressOf = (view, id) => `#/${view}${id === undefined ? "" : `/${id}`}`;

export function go(view, id) {
  location.hash = addressOf(view, id);
}
