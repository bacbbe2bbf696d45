// Uploading or choosing a data set, and showing how it was read.
import { call, get, listAll, pathOf, remove } from "./api.js";
import { confirmDeletion } from "./dialogs.js";
import { actions, button, card, element, fileButton, fill, hint, table } from "./dom.js";
import { field, row, select, setChoices } from "./form.js";
import { formatCount, formatMoment, formatNumber } from "./format.js";
import { attempt, sentence } from "./problems.js";
import { summarise } from "./series.js";

const PREVIEW_ROWS = 4;
const LONGEST_NAME = 64; // characters, which in UTF-8 stay within the daemon's 256 bytes

// What the daemon will not guess, by the setting and the choices that its refusal offers.
const ANSWERS = {
  decimal: { point: "The point is the decimal mark", comma: "The comma is the decimal mark" },
  dates: { day_first: "The day comes first", month_first: "The month comes first",
    year_first: "The year comes first", serial: "They are dates", numbers: "They are numbers of days" },
  clock: { hours_minutes: "They are hours and minutes", minutes_seconds: "They are minutes and seconds" },
  charset: { "windows-1252": "It is Windows-1252", "utf-16": "It is UTF-16", "utf-32": "It is UTF-32" },
};

function describeColumn({ data, origins, not_numeric: notNumeric, units = {}, words = {}, rows }, name) {
  const { min, max, count } = summarise(data[name]);
  const shown = (cell) => (typeof cell === "string" ? cell : formatNumber(cell, 8));
  const start = data[name].slice(0, PREVIEW_ROWS).map(shown).join(" · ");
  if (Object.hasOwn(notNumeric, name)) return [name, `text: ${notNumeric[name]}`, start, "", ""];
  const noted = (notes, before) => (Object.hasOwn(notes, name) ? before + notes[name] : "");
  const reading = noted(origins, "seconds since ") ||
    `numbers${noted(units, ", in ")}${noted(words, "; no value where ")}`;
  return [name, reading, start, `${formatNumber(min)} to ${formatNumber(max)}`, rows - count];
}

const labelOf = ({ id, name, rows, created }) => `${name ?? id}, ${formatCount(rows, "row")}, ${formatMoment(created)}`;

const describeDataset = (dataset) => [
  hint(`Read ${formatCount(dataset.rows, "row")} of ${formatCount(dataset.columns.length, "column")}.`),
  table("How the data was read", ["Column", "Read as", "First rows", "Range", "Missing"],
    dataset.columns.map((name) => describeColumn(dataset, name))),
];

function dropZone(onfile) {
  const zone = element("div.drop", {}, element("span", {}, "Drop a CSV file here, or"),
    fileButton("Choose a file…", null, onfile));
  zone.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  zone.addEventListener("dragleave", () => zone.classList.remove("over"));
  zone.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    if (event.dataTransfer.files.length) onfile(event.dataTransfer.files[0]);
  });
  return zone;
}

/** Calls `onchoose` with the chosen data set and its data, or with null. */
export function datasetPanel(onchoose) {
  const picker = select(null);
  const reading = element("div", { "aria-live": "polite" });
  const deleteButton = button("Delete", () => attempt(node, deleteDataset), "danger");
  const node = card("Data", dropZone((file) => attempt(node, () => upload(file))),
    row(field("Data set", picker, "wide"), deleteButton), reading);
  picker.addEventListener("change", () => attempt(node, load));
  show(null);

  function show(dataset) {
    deleteButton.hidden = !dataset;
    fill(reading, dataset && describeDataset(dataset));
    onchoose(dataset);
  }

  async function load() {
    const id = picker.value;
    show(null);
    const dataset = id && await get("datasets", id);
    if (dataset && picker.value === id) show(dataset);
  }

  async function refresh(chosen) {
    const datasets = await listAll("datasets");
    setChoices(picker, [["", "None"], ...datasets.map((dataset) => [dataset.id, labelOf(dataset)])], chosen);
    if (!picker.value) show(null);
  }

  function ask({ message, setting, choices }, retry) {
    const buttons = choices.map((choice) =>
      button(ANSWERS[setting][choice], () => attempt(node, () => retry({ [setting]: choice }))));
    const doubt = element("p", {}, `${sentence(message)}.`);
    fill(reading, element("div.notice", {}, doubt, actions(buttons)));
    buttons[0].focus();
  }

  async function upload(file, settings = {}) {
    const { charset = "utf-8", ...conventions } = settings;
    picker.value = "";
    show(null);
    fill(reading, hint(`Reading ${file.name}…`));
    try {
      const name = [...file.name].slice(0, LONGEST_NAME).join("");
      const type = /\.json$/i.test(file.name) ? "application/json" : `text/csv; charset=${charset}`;
      const { id } = await call("POST", pathOf("datasets"),
        { body: file, type, query: { name, ...conventions } });
      await refresh(id);
      await load();
    } catch (problem) {
      fill(reading);
      // An answer that did not help is not asked for again.
      if (!problem.setting || problem.choices.includes(settings[problem.setting])) throw problem;
      ask(problem, (answer) => upload(file, { ...settings, ...answer }));
    }
  }

  async function deleteDataset() {
    if (!await confirmDeletion(`the data set ${picker.selectedOptions[0].text}`)) return;
    await remove("datasets", picker.value);
    await refresh();
  }

  return { node, refresh: () => attempt(node, refresh) };
}
