// Uploading or choosing a data set, and showing how it was read.
import { get, listAll, post, remove } from "./api.js";
import { confirmDeletion } from "./dialogs.js";
import { actions, button, card, disclosure, element, fileButton, hint, row, table } from "./dom.js";
import { attempt, picker, problemAt } from "./form.js";
import { formatCount, formatMoment, formatNumber, sentence } from "./format.js";
import { withSignals } from "./readings.js";
import { summarise } from "./series.js";
import { announce, forgetProblems, state, update } from "./state.js";
import { own } from "./values.js";

const PREVIEW_ROWS = 4;
const LONGEST_NAME = 64; // characters, which in UTF-8 stay within the daemon's 256 bytes

// What the daemon will not guess, by the setting and the choices that its refusal offers.
const ANSWERS = {
  decimal: { point: "The point is the decimal mark", comma: "The comma is the decimal mark" },
  dates: {
    day_first: "The day comes first",
    month_first: "The month comes first",
    year_first: "The year comes first",
    serial: "They are dates",
    numbers: "They are numbers of days",
  },
  clock: { hours_minutes: "They are hours and minutes", minutes_seconds: "They are minutes and seconds" },
  charset: { "windows-1252": "It is Windows-1252", "utf-16": "It is UTF-16", "utf-32": "It is UTF-32" },
};

export const refreshDatasets = async () => update(state, { datasets: await listAll("datasets") });

function describeColumn({ data, origins, not_numeric: notNumeric, units, words, rows }, name) {
  const shown = (cell) => (typeof cell === "string" ? cell : formatNumber(cell, 8));
  const start = data[name].slice(0, PREVIEW_ROWS).map(shown).join(" · ");
  if (own(notNumeric, name)) return { name, start, reading: `text: ${notNumeric[name]}` };
  const { min, max, count } = summarise(data[name]);
  const noted = (notes, before) => (own(notes, name) ? before + notes[name] : "");
  const reading =
    noted(origins, "seconds since ") || `numbers${noted(units, ", in ")}${noted(words, "; no value where ")}`;
  return { name, start, reading, range: `${formatNumber(min)} to ${formatNumber(max)}`, missing: rows - count };
}

let wanted = null;

export async function chooseDataset(id) {
  wanted = id;
  const dataset = id ? withSignals(await get("datasets", id), state.data.time) : null;
  if (wanted !== id) return;
  if (dataset) dataset.described = dataset.columns.map((name) => describeColumn(dataset, name));
  const learnings = [state.data.blackBox, ...[...state.workspaces.values()].map(({ learning }) => learning)];
  forgetProblems(learnings.flatMap(({ form, comparing }) => [form, comparing]));
  update(state.data, { dataset, doubt: null });
}

async function upload(file, settings = {}) {
  const { charset = "utf-8", ...conventions } = settings;
  update(state.data, { reading: file.name, doubt: null });
  try {
    const name = [...file.name].slice(0, LONGEST_NAME).join("");
    const type = /\.json$/i.test(file.name) ? "application/json" : `text/csv; charset=${charset}`;
    const { id, rows } = await post("datasets", file, { type, query: { name, ...conventions } });
    await refreshDatasets();
    await chooseDataset(id);
    announce(`Read ${formatCount(rows, "row")}.`);
  } catch (problem) {
    // An answer that did not help is not asked for again.
    if (!problem.setting || problem.choices.includes(settings[problem.setting])) throw problem;
    state.data.doubt = { file, settings, problem };
  } finally {
    state.data.reading = null;
  }
}

const act = (action) => attempt(state.data.form, action);

function doubtNotice({ file, settings, problem: { message, setting, choices } }) {
  const answer = (choice, index) =>
    button(
      ANSWERS[setting]?.[choice] ?? choice,
      () => act(() => upload(file, { ...settings, [setting]: choice })),
      "plain",
      { autoFocus: index === 0 },
    );
  return element(
    "div.notice",
    { key: setting, role: "alert" },
    element("p", {}, `${sentence(message)}.`),
    actions(choices.map(answer)),
  );
}

function dropZone() {
  const onFile = (file) => act(() => upload(file));
  const hover = (over) => (event) => {
    event.preventDefault();
    event.currentTarget.toggleAttribute("data-over", over);
    if (event.type === "drop" && event.dataTransfer.files.length) onFile(event.dataTransfer.files[0]);
  };
  return element(
    "div.drop",
    { onDragOver: hover(true), onDragLeave: hover(false), onDrop: hover(false) },
    element("span", {}, "Drop a log here, as a CSV file, or"),
    fileButton("Choose a file…", undefined, onFile),
  );
}

async function deleteDataset({ id, name }) {
  if (!(await confirmDeletion(`the data set ${name ?? id}`))) return;
  await remove("datasets", id);
  await chooseDataset("");
  await refreshDatasets();
}

/** It starts unfolded if any column is other than plain numbers, since that may be a misreading. */
const readingTable = ({ rows, columns, described }) =>
  disclosure(
    {
      title: `Read ${formatCount(rows, "row")} of ${formatCount(columns.length, "column")}`,
      open: described.some(({ reading }) => reading !== "numbers"),
    },
    table("How the data was read", described, {
      Column: ({ name }) => name,
      "Read as": ({ reading }) => reading,
      "First rows": ({ start }) => start,
      Range: ({ range }) => range,
      Missing: ({ missing }) => missing || null,
    }),
  );

export function logPanel() {
  const { form, dataset, reading, doubt } = state.data;
  const choice = ({ id, name, rows, created }) => [
    id,
    `${name ?? id}, ${formatCount(rows, "row")}, ${formatMoment(created)}`,
  ];
  const deleted = dataset && !state.datasets.some(({ id }) => id === dataset.id);
  const choices = [
    ["", "None"],
    ...(deleted ? [[dataset.id, "A data set that has been deleted"]] : []),
    ...state.datasets.map(choice),
  ];
  return card(
    "Log",
    dropZone(),
    reading && hint(`Reading ${reading}…`),
    doubt && doubtNotice(doubt),
    problemAt(form),
    choices.length > 1 &&
      row(
        picker("Data set", dataset?.id ?? "", choices, (id) => act(() => chooseDataset(id)), "wide"),
        dataset && button("Delete", () => act(() => deleteDataset(dataset)), "danger"),
      ),
    dataset && readingTable(dataset),
  );
}
