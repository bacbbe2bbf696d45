// Running a job, and showing its progress until it ends.
import { Problem, call, jobEvents, pathOf } from "./api.js";
import { chart } from "./charts.js";
import { button, element, fill, hint } from "./dom.js";
import { formatNumber } from "./format.js";
import { attempt, sentence } from "./problems.js";
import { lossPlot } from "./results.js";

export const hasEnded = (job) => !["queued", "running"].includes(job.state);

function describeProgress({ type, state, progress: { phase, iteration, objective } }) {
  if (state === "queued") return "Waiting for a worker";
  const measure = type === "train" ? "loss" : "objective";
  return [sentence(phase ?? state), iteration > 0 && `iteration ${iteration}`,
    Number.isFinite(objective) && `${measure} ${formatNumber(objective, 4)}`].filter(Boolean).join(" · ");
}

/** Shows a job's progress in `outlet`, and resolves to the job once it has ended. */
export async function watchJob({ id, type }, outlet, signal) {
  const bar = element("progress", { "aria-label": "Progress" });
  const status = element("span", {}, "Starting");
  const cancel = () => attempt(outlet, () => call("POST", `${pathOf("jobs", id)}/cancel`));
  const losses = [];
  const lossChart = type === "train" && chart(lossPlot(losses));
  fill(outlet, element("div.progress", {}, bar, status, button("Cancel", cancel)), lossChart);
  outlet.scrollIntoView({ block: "nearest" });
  try {
    for await (const job of jobEvents(id, signal)) {
      if (hasEnded(job)) return job;
      const { fraction, iteration, objective } = job.progress;
      if (fraction > 0) bar.value = fraction;
      status.textContent = describeProgress(job);
      if (lossChart && objective > 0) {
        losses.push({ iteration, training: objective });
        lossChart.show(lossPlot(losses));
      }
    }
    throw new Problem("the daemon has stopped; the job will run again when it starts");
  } finally {
    if (outlet.contains(bar)) fill(outlet);
  }
}

/** The place where one job after another runs. A job that is no longer watched goes on, under Jobs. */
export class JobRunner {
  #watching = new AbortController();
  outlet = element("div.outlet");

  reset(...placeholder) {
    this.#watching.abort();
    this.#watching = new AbortController();
    fill(this.outlet, placeholder);
  }

  /** Resolves to the job if it succeeds, or to null if it is cancelled. A failure is thrown. */
  async run(request) {
    const posted = await call("POST", pathOf("jobs"), { body: request, signal: this.#watching.signal });
    this.reset();
    const job = await watchJob(posted, this.outlet, this.#watching.signal);
    if (job.state === "failed") throw new Problem(job.error, { type: job.error_type, pointer: job.pointer });
    if (job.state === "succeeded") return job;
    fill(this.outlet, hint("Cancelled."));
    return null;
  }
}
