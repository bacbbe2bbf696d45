// A run is a job together with what it was made from, so that its result is never shown as that of anything else.
import { OFFLINE, Problem, call, download, jobEvents, pathOf, post } from "./api.js";
import { button, element, hint, link, notice } from "./dom.js";
import { attempt } from "./form.js";
import { formatMoment, formatNumber, inWords, sentence } from "./format.js";
import { findModel, modelName } from "./models.js";
import { announce, newForm, redraw, state, update } from "./state.js";

const RETRY_MS = 1000;
const TYPES_WITH_CSV = ["simulate", "closed_loop", "predict"];

export const hasEnded = (job) => !["queued", "running"].includes(job.state);

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** `basis` is what the result rests on; see changesSince(). `choices` is for its view. */
export const newRun = (job, more = {}) => ({ job, basis: {}, losses: [], choices: {}, form: newForm(), ...more });

/** Keeps a run's job up to date until it ends. A job outlasts a restart of the daemon, and so does this. */
export async function follow(run, signal) {
  while (!hasEnded(run.job) || (run.job.state === "succeeded" && !run.job.result)) {
    try {
      for await (const job of jobEvents(run.job.id, signal)) {
        const { iteration, objective } = job.progress;
        if (job.type === "train" && objective > 0) run.losses.push({ iteration, training: objective });
        update(run, { job });
      }
    } catch (problem) {
      if (problem.type !== OFFLINE) throw problem;
    }
    if (!hasEnded(run.job)) await pause(RETRY_MS);
  }
}

/** Posts a job, hands its run to `keep`, and resolves to that once it has ended. A failure is thrown. */
export async function startRun(request, more, keep) {
  const run = newRun(await post("jobs", request), { request, ...more });
  keep(run);
  redraw();
  await follow(run).catch((problem) => {
    run.job = { ...run.job, state: "cancelled" };
    throw problem;
  });
  const { type, state: outcome, result, error, error_type: errorType, pointer } = run.job;
  if (outcome === "failed") throw new Problem(error, { type: errorType, pointer });
  announce(`The ${inWords(type)} job has ended: ${inWords(result?.status ?? outcome)}.`);
  return run;
}

/** What a run would rest on now. Each key is how a notice names that part. */
export const basisOf = ({ system, model, dataset, forms, more = [] }) => ({
  "the system": system?.etag,
  "the model": model && findModel(model)?.id,
  "the data": dataset?.id,
  "the options": JSON.stringify([
    more,
    forms.map(({ texts }) =>
      Object.entries(texts)
        .filter(([pointer, text]) => text && pointer !== "/model")
        .sort(),
    ),
  ]),
});

const changesSince = (run, basis) => Object.keys(basis).filter((part) => basis[part] !== run.basis[part]);

export const datasetName = (id) => state.datasets.find((dataset) => dataset.id === id)?.name ?? id;

/** A job's system, model and data, in words. */
function sourceOf({ type, source = {}, result }) {
  const model = type === "train" ? result.model : source.model;
  return [
    source.system,
    source.controller,
    model && `model ${modelName(model)}`,
    source.datasets?.length > 0 && `data ${source.datasets.map(datasetName).join(", ")}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

function progressOf({ job, form }) {
  const { id, type, state: now } = job;
  const { fraction, phase, iteration, objective } = job.progress;
  const words =
    now === "queued"
      ? ["Waiting for a worker"]
      : [
          sentence(phase ?? now),
          iteration > 0 && `iteration ${iteration}`,
          Number.isFinite(objective) && `${type === "train" ? "loss" : "objective"} ${formatNumber(objective, 4)}`,
        ];
  return element(
    "div.progress",
    {},
    element("progress", { "aria-label": "Progress", value: fraction > 0 ? fraction : undefined }),
    element("span", {}, words.filter(Boolean).join(" · ")),
    button("Cancel", () => attempt(form, () => call("POST", `${pathOf("jobs", id)}/cancel`))),
  );
}

/** A run's progress, or its result by `resultOf(run)`. That is marked if `basis` is no longer the run's own. */
export function runView(run, basis, resultOf) {
  const { job } = run;
  if (!hasEnded(job)) return progressOf(run);
  if (!job.result) return job.state === "cancelled" && hint("Cancelled.");
  const changes = changesSince(run, basis),
    stale = changes.length > 0;
  return element(
    `div.result${stale ? ".stale" : ""}`,
    { key: job.id },
    stale &&
      notice(
        element("b", {}, "Out of date. "),
        `Since this result, ${new Intl.ListFormat("en").format(changes)} changed.`,
      ),
    element("p.source", {}, sourceOf(job) && `${sourceOf(job)} · `, link(formatMoment(job.ended), "jobs", job.id)),
    element("div.content", {}, resultOf(run)),
  );
}

export function downloadButtons({ job, form }) {
  // A table of a failed plan could not say that it failed.
  const hasTable =
    job.type === "plan"
      ? ["optimal", "approximate"].includes(job.result?.status)
      : job.result && TYPES_WITH_CSV.includes(job.type);
  const formats = hasTable ? ["csv", "json"] : ["json"];
  return formats.map((format) =>
    button(`Download ${format.toUpperCase()}`, () => attempt(form, () => download("jobs", job.id, format))),
  );
}
