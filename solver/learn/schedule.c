#include "learn/schedule.h"

#include "base/numbers.h"
#include "learn/substeps.h"

enum {
    GROWTH = 4,
    SHORTEST_FREE = 8,
    MOST_TRANSITIONS = 2500,
    MOST_COUPLINGS = 16 << 20, /* between start states and parameters; memory grows with them */
};
/* Where a change of start grows more than this, as in chaos, longer windows add only local minima. */
static const double MOST_AMPLIFICATION = 1000;
/* The fits on the way only have to bring the next one within reach. */
static const double ROUGH_ACCURACY = 0.3, ROUGH_TOLERANCE = 0.1;

Windows schedule_windows(Arena *arena, const Records *records, int length) {
    return length == ONE_STEP ? windows_of_transitions(arena, records, MOST_TRANSITIONS)
                              : windows_cut(arena, records, length);
}

/* The shortest length from `wanted` on that suits the data. */
static int usable_length(Arena *arena, const Flow *flow, int wanted) {
    const Records *records = flow->records;
    if (wanted == ONE_STEP)
        return schedule_windows(arena, records, ONE_STEP).count > 0
                   ? ONE_STEP
                   : usable_length(arena, flow, SHORTEST_FREE);
    const double couplings = (double)records->rows * flow->states * (flow->parameters + flow->states);
    return max_int(wanted, (int)lesser(records->rows, ceil(couplings / MOST_COUPLINGS)));
}

static bool is_predictable(Arena *arena, const Fitter *fitter, Windows windows, const Estimate *estimate) {
    const ArenaMark mark = arena_mark(arena);
    const Flow *flow = fitter->flow;
    const Rollout *rollout = rollout_create(arena, flow, windows, estimate->substeps, fitter->monitor);
    const double *unknowns = rollout_unknowns(arena, rollout, estimate->parameters, estimate->path);
    const bool predictable = rollout_run(rollout, unknowns, unknowns + flow->parameters) &&
                             rollout_amplification(rollout) <= MOST_AMPLIFICATION;
    arena_rewind(arena, mark);
    return predictable;
}

/* Whether the estimate can go on to these windows. A poor guess may have needed substeps that it does not. */
static bool enter(Arena *arena, const Fitter *fitter, Windows windows, Estimate *estimate) {
    Estimate trial = *estimate;
    trial.substeps = max_int(1, estimate->substeps / GROWTH);
    if (substeps_refine(arena, fitter->flow, windows, ROUGH_ACCURACY, &trial, fitter->monitor) ==
            INTEGRATION_BLOWS_UP ||
        (estimate->window > ONE_STEP && !is_predictable(arena, fitter, windows, &trial)))
        return false;
    *estimate = trial;
    return true;
}

/* Fits until the integration is fine enough for the fit that it gave. */
static void finish(Arena *arena, Fitter *fitter, const Schedule *schedule, Stage stage, Estimate *estimate) {
    for (int fitted = 0;;) {
        const Integration integration = substeps_refine(arena, fitter->flow, stage.windows,
                                                        schedule->accuracy, estimate, fitter->monitor);
        if (estimate->substeps == fitted) {
            if (integration != INTEGRATION_FINE && estimate->status == FIT_CONVERGED)
                estimate->status = FIT_INACCURATE;
            return;
        }
        fit_stage(arena, fitter, stage, estimate);
        fitted = estimate->substeps;
        stage.iterations = schedule->iterations;
        stage.progress[0] = stage.progress[1];
    }
}

bool schedule_run(Arena *arena, Fitter *fitter, Schedule schedule, Estimate *estimate) {
    const ArenaMark mark = arena_mark(arena);
    const Records *records = fitter->flow->records;
    const int longest = max_int(SHORTEST_FREE, min_int(schedule.longest, windows_longest_run(records)));
    int length = min_int(longest, usable_length(arena, fitter->flow, schedule.shortest));
    Stage stage = {.progress = {schedule.progress[0], schedule.progress[0]}};
    for (;;) {
        const Windows windows = schedule_windows(arena, records, length);
        if (!enter(arena, fitter, windows, estimate))
            break;
        const bool first = estimate->window == 0;
        const double done = stage.progress[1];
        estimate->window = length;
        stage = (Stage){windows,
                        first ? schedule.first_iterations : schedule.iterations,
                        greater(ROUGH_TOLERANCE, schedule.tolerance),
                        {done, done + (schedule.progress[1] - done) / GROWTH}};
        if (length == longest && !first)
            break;
        fit_stage(arena, fitter, stage, estimate);
        if (length == longest)
            break;
        length =
            min_int(longest, usable_length(arena, fitter->flow, max_int(SHORTEST_FREE, GROWTH * length)));
    }
    if (estimate->window > 0)
        finish(arena, fitter, &schedule,
               (Stage){stage.windows,
                       schedule.last_iterations,
                       schedule.tolerance,
                       {stage.progress[1], schedule.progress[1]}},
               estimate);
    if (monitor_stopped(fitter->monitor))
        estimate->status = FIT_TIME_LIMIT;
    arena_rewind(arena, mark);
    return estimate->window > 0;
}
