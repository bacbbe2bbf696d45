#include "fit/substeps.h"

#include <stdlib.h>

#include "base/capacity.h"
#include "base/footprint.h"
#include "data/moments.h"
#include "data/window_grid.h"

/* Bounds a run's time grid to 256 MB, counted in doubles. */
enum { MAX_NUMBERS = 32 << 20, NUMBERS_PER_STEP = 3 };
enum { TRUSTED_SUBSTEPS = 32 }; /* with fewer, stiffness too often looks like divergence */
/* Integration errors that need no refining, as fractions of a channel's spread in a fit and of a state's in a
 * free run. Each tenfold cut costs RK4 1.8 times the steps. */
static const double NEGLIGIBLE = 1e-7, RUN_ACCURACY = 1e-6;

static bool can_take(Arena *arena, const Flow *flow, int substeps, int most) {
    const double steps = window_grid_steps(flow->records, windows_whole(flow->records), substeps);
    return substeps <= most &&
           steps * (flow->states + NUMBERS_PER_STEP) <= lesser(MAX_NUMBERS, footprint_spare_numbers(arena));
}

/* Whether two runs differ by less than `fraction` of each channel's error. */
static bool agree(Arena *arena, const Rollout *fine, const double *coarse, double fraction) {
    const int channels = fine->flow->records->channel_count;
    double *excess = NEW(arena, double, channels), worst = 0;
    for (int i = 0; i < fine->structure.residuals; i++)
        excess[fine->channels[i]] +=
            square(fine->errors[i] - coarse[i]) - square(fraction * fine->errors[i]) - square(NEGLIGIBLE);
    for (int i = 0; i < channels; i++)
        worst = greater(excess[i], worst);
    return worst <= 0;
}

SubstepVerdict substeps_refine(Arena *arena, const Flow *flow, Windows windows, SubstepAccuracy accuracy,
                               Estimate *estimate, const Monitor *monitor) {
    const Records *records = flow->records;
    const ArenaMark start = arena_mark(arena);
    double *coarse = RESERVE(arena, double, (size_t)records->rows * records->channel_count);
    const ArenaMark mark = arena_mark(arena);
    SubstepVerdict found = SUBSTEPS_BLOW_UP;
    bool comparable = false;
    const int given = estimate->substeps;
    for (int substeps = given; found != SUBSTEPS_ENOUGH; substeps *= 2) {
        const EstimateRun run = estimate_run(arena, flow, estimate, windows, substeps, monitor);
        const Rollout *rollout = run.rollout;
        if (run.finite && comparable && agree(arena, rollout, coarse, accuracy.fraction)) {
            found = SUBSTEPS_ENOUGH;
        } else if (!run.finite) { /* so any coarser run was finite by luck */
            found = SUBSTEPS_BLOW_UP;
            estimate->substeps = given;
        } else {
            found = records->system->spec.discrete ? SUBSTEPS_ENOUGH : SUBSTEPS_TOO_FEW;
            estimate->substeps = substeps;
            row_copy(coarse, rollout->errors, rollout->structure.residuals);
        }
        comparable = run.finite;
        arena_rewind(arena, mark);
        if (records->system->spec.discrete || !can_take(arena, flow, 2 * substeps, accuracy.max_substeps) ||
            monitor_stopped(monitor))
            break;
    }
    arena_rewind(arena, start);
    return found;
}

/* The first row at which a path is not finite, or else the end. */
static int blow_up_row(const Flow *flow, Span run, const double *path) {
    const size_t n = (size_t)flow->states;
    for (size_t at = run.first * n; at < run.end * n; at++)
        if (!isfinite(path[at]))
            return (int)(at / n);
    return run.end;
}

/* The rows on which two runs of a trajectory have to agree. If both blow up at about the same time, although
 * their steps are short, then so does the model, and no accuracy is to be had near there. */
static Span rows_to_judge(const Flow *flow, Span run, int substeps, const double *coarse,
                          const double *fine) {
    const int end = blow_up_row(flow, run, fine);
    const bool diverges =
        end < run.end && substeps >= TRUSTED_SUBSTEPS && abs(blow_up_row(flow, run, coarse) - end) <= 1;
    const int half = run.first + (end - run.first) / 2;
    return diverges && half > run.first + 1 ? (Span){run.first, half} : run;
}

static bool paths_agree(const Flow *flow, int substeps, const double *coarse, const double *fine) {
    const Records *records = flow->records;
    const size_t n = (size_t)flow->states;
    Moments values[MAX_STATES] = {0};
    double gaps[MAX_STATES] = {0};
    for (int run = 0; run < records->run_count; run++) {
        const Span rows = rows_to_judge(flow, records->runs[run], substeps, coarse, fine);
        for (size_t at = rows.first * n; at < rows.end * n; at++) {
            moments_add(&values[at % n], fine[at]);
            gaps[at % n] += square(fine[at] - coarse[at]);
        }
    }
    for (size_t i = 0; i < n; i++)
        if (!(gaps[i] <= values[i].count * square(RUN_ACCURACY * moments_spread(values[i]))))
            return false;
    return true;
}

void substeps_refine_run(Arena *arena, const Flow *flow, Estimate *estimate, const Monitor *monitor) {
    const size_t size = (size_t)flow->states * flow->records->rows;
    const ArenaMark mark = arena_mark(arena);
    double *coarse = RESERVE(arena, double, size);
    for (bool first = true; !flow->records->system->spec.discrete; first = false) {
        estimate_run_freely(arena, flow, estimate, windows_whole(flow->records), 0, monitor);
        if (monitor_stopped(monitor) || !can_take(arena, flow, 2 * estimate->substeps, MAX_SUBSTEPS) ||
            (!first && paths_agree(flow, estimate->substeps, coarse, estimate->path)))
            break;
        row_copy(coarse, estimate->path, size);
        estimate->substeps *= 2;
    }
    arena_rewind(arena, mark);
}
