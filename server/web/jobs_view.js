// Browsing jobs.
import { get } from "./api.js";
import { collectionView } from "./collection_view.js";
import { badge, element, facts, fill } from "./dom.js";
import { field, row, select } from "./form.js";
import { formatDuration, formatMoment } from "./format.js";
import { hasEnded, watchJob } from "./job_monitor.js";
import { sentence } from "./problems.js";
import { downloadButtons, resultOf } from "./results.js";

const STATES = ["queued", "running", "succeeded", "failed", "cancelled"];

const COLUMNS = {
  Type: (job) => job.type.replaceAll("_", " "),
  State: (job) => badge(job.state),
  Created: (job) => formatMoment(job.created),
  "Ran for": ({ started, ended }) => started && ended && formatDuration(new Date(ended) - new Date(started)),
};

async function describe(id, outlet, signal) {
  let job = await get("jobs", id);
  if (!hasEnded(job)) job = await watchJob(job, outlet, signal);
  fill(outlet,
    facts(Object.fromEntries(Object.entries(COLUMNS).map(([label, cellOf]) => [label, cellOf(job)]))),
    job.error && element("p.problem", {}, sentence(job.error)),
    job.result && resultOf(job));
  return downloadButtons(job, outlet);
}

export function jobsView() {
  const state = select(null, [["", "any"], ...STATES]);
  return collectionView({
    title: "Jobs",
    collection: "jobs",
    noun: "job",
    columns: COLUMNS,
    empty: "There are no such jobs. Plans and training appear here.",
    filters: row(field("State", state, "medium")),
    query: () => ({ state: state.value }),
    describe,
  });
}
