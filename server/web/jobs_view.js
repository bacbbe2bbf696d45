// Every client's jobs as they go, or one in detail.
import { get, listPage, remove } from "./api.js";
import { chartGrid } from "./charts.js";
import { confirmDeletion } from "./dialogs.js";
import { actions, badge, button, element, empty, facts, link, notices, row, table } from "./dom.js";
import { curveChart, fitTable, lossChart, predictionResult, trainingResult } from "./fit_results.js";
import { attempt, picker, problemAt } from "./form.js";
import { formatDuration, formatMoment, inWords } from "./format.js";
import { refreshDatasets } from "./log_panel.js";
import { modelName, refreshModels } from "./models.js";
import { closedLoopResult, planResult, simulationResult } from "./plan_results.js";
import { datasetName, downloadButtons, follow, hasEnded, newRun, runView } from "./runs.js";
import { addressOf, go, state, update } from "./state.js";

const PAGE_ITEMS = 20;
const STATES = ["queued", "running", "succeeded", "failed", "cancelled"];

const RESULTS = {
  plan: (run) => planResult(run),
  simulate: simulationResult,
  closed_loop: closedLoopResult,
  predict: predictionResult,
  train: ({ job: { result } }) => [trainingResult(result), actions(link("See the model", "models", result.model))],
  sample: ({ job: { result } }) =>
    facts({ "Data set": result.dataset, Rows: result.rows, "Cut short": result.cut_short }),
  vector_field: ({ job: { result } }) => [facts({ Points: Object.values(result.points)[0].length }), fitTable(result)],
  curve: ({ job: { result } }) => chartGrid(curveChart("The curve", result)),
};

const took = ({ started, ended }) => started && ended && formatDuration(new Date(ended) - new Date(started));

async function loadPage() {
  const { jobs } = state,
    { cursors, filter } = jobs;
  const page = await listPage("jobs", { limit: PAGE_ITEMS, cursor: cursors.at(-1), state: filter });
  // A new job may well name data or a model that is new too.
  if (jobs.page && page.items[0]?.id !== jobs.page.items[0]?.id)
    await Promise.all([refreshDatasets(), refreshModels()]);
  if (jobs.cursors !== cursors) return;
  if (page.items.length === 0 && cursors.length > 1) await turnTo({ cursors: cursors.slice(0, -1) });
  else update(jobs, { page });
}

function turnTo(changes) {
  Object.assign(state.jobs, changes);
  return attempt(state.jobs.form, loadPage);
}

let following = new AbortController();

async function load() {
  following.abort();
  following = new AbortController();
  const { id, jobs } = state,
    { signal } = following;
  if (!id) return loadPage();
  if (jobs.run?.job.id !== id) jobs.run = null;
  const job = await get("jobs", id);
  signal.throwIfAborted();
  update(jobs, { run: jobs.run?.job.result ? jobs.run : newRun(job) });
  await follow(jobs.run, signal);
  return refreshModels();
}

function jobList() {
  const { page, cursors, filter, form } = state.jobs;
  return element(
    "section.card",
    { "aria-label": "Jobs" },
    row(picker("State", filter, [["", "any"], ...STATES], (picked) => turnTo({ filter: picked, cursors: [null] }))),
    page &&
      (page.items.length === 0
        ? empty("There are no such jobs.")
        : table("Jobs", page.items, {
            Job: ({ id, type }) => element("a", { href: addressOf("jobs", id), title: id }, inWords(type)),
            System: ({ source }) => source?.system ?? source?.controller,
            Model: ({ source }) => source?.model && modelName(source.model),
            Data: ({ source }) => source?.datasets?.map(datasetName).join(", "),
            State: ({ state: now, progress }) => [
              badge(now),
              now === "running" && ` ${Math.round(100 * progress.fraction)}%`,
            ],
            Created: ({ created }) => formatMoment(created),
            Took: took,
          })),
    actions(
      button("Newer", () => turnTo({ cursors: cursors.slice(0, -1) }), "plain", { disabled: cursors.length === 1 }),
      button("Older", () => turnTo({ cursors: [...cursors, page.next] }), "plain", { disabled: !page?.next }),
    ),
    problemAt(form),
  );
}

async function deleteJob(id) {
  if (!(await confirmDeletion(`the job ${id}`))) return;
  following.abort();
  await remove("jobs", id);
  go("jobs");
}

function jobDetails(run) {
  const { job, form } = run;
  return element(
    "section.card",
    { "aria-label": "Job" },
    facts({ Type: inWords(job.type), State: badge(job.state), Created: formatMoment(job.created), Took: took(job) }),
    notices([job.error]),
    runView(run, {}, RESULTS[job.type] ?? (() => null)),
    job.type === "train" && !hasEnded(job) && lossChart(run.losses),
    actions(
      downloadButtons(run),
      button("Delete", () => attempt(form, () => deleteJob(job.id)), "danger"),
    ),
    problemAt(form),
  );
}

function draw() {
  const {
    id,
    jobs: { run },
  } = state;
  if (!id) return [element("h1", {}, "Jobs"), jobList()];
  return [
    element("div.heading", {}, element("h1", {}, id), link("← All jobs", "jobs")),
    run?.job.id === id && jobDetails(run),
  ];
}

export const jobsView = { title: "Jobs", draw, load, tick: async () => state.id || loadPage() };
