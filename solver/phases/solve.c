#include "phases/solve.h"

#include "plan/starts.h"
#include "planner/planner.h"

/* Of its guess. Below the first, a phase's controls count for too little to be trusted. The second
 * is short enough that a phase which gains anything shows a gain. */
static const double VANISHED = 1e-4, REOPENED = 1e-2;

typedef struct {
    Arena *arena;
    const PlanRequest *request;
    const Monitor *monitor;
    const Interval *reopened;
    Plan *best;
} Reopening;

/* The stretches' ranges, with some time for each phase that has vanished. NULL if none has. */
static const Interval *reopen(Arena *arena, const Timeline *timeline, const Trajectory *path) {
    const double *stretch = path->states + (size_t)timeline->stretch * path->nodes;
    Interval *ranges = COPY(arena, Interval, timeline->stretches, timeline->count);
    bool any = false;
    for (int k = 0, phase = 0; k + 1 < path->nodes; k++)
        if (path->time[k + 1] == path->time[k]) {
            phase++;
        } else if (stretch[k] < VANISHED) {
            ranges[phase].min = REOPENED;
            any = true;
        }
    return any ? ranges : NULL;
}

/* From the best plan, whose place it takes if it is better. */
static bool improves(const Reopening *reopening, const Interval *stretches) {
    Arena *arena = reopening->arena;
    Plan *best = reopening->best, plan;
    PlanRequest request = *reopening->request;
    Timeline *timeline = COPY(arena, Timeline, request.scenario.timeline, 1);
    timeline->stretches = stretches;
    request.scenario.timeline = timeline;
    request.guess = plan_as_guess(arena, request.scenario.system, best);
    request.guess.parameters = best->parameters;
    request.starts = 0;
    if (request.max_iterations > 0 && (request.max_iterations -= best->iterations) <= 0)
        return false;
    if (!plan_solve(arena, &request, reopening->monitor, &plan, &(Error){0}))
        return false;
    plan.iterations = best->iterations += plan.iterations;
    plan.solve_ms = best->solve_ms += plan.solve_ms;
    const bool better = plan_beats(&plan, best);
    if (better)
        *best = plan;
    return better;
}

static void try_reopened(void *context) {
    const Reopening *reopening = context;
    if (improves(reopening, reopening->reopened))
        improves(reopening, reopening->request->scenario.timeline->stretches);
}

bool phases_solve(Arena *arena, const PlanRequest *joined, const Monitor *monitor, Plan *plan, Error *error) {
    const Scenario *scenario = &joined->scenario;
    if (!plan_solve(arena, joined, monitor, plan, error))
        return false;
    if (!timeline_stretches(scenario->timeline) || scenario->timeline->next_stretch == 0 ||
        !plan_status_is_solved(plan->status))
        return true; /* which includes a system with no controls of its own */
    Plan best = *plan;
    Reopening reopening = {arena, joined, monitor, reopen(arena, scenario->timeline, &plan->trajectory),
                           &best};
    if (reopening.reopened && footprint_attempt(arena, try_reopened, &reopening))
        *plan = best;
    return !monitor_cancelled(monitor) || monitor_explain(monitor, error);
}
