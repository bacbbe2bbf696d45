#include "laplace/identifiable.h"

#include "base/numbers.h"
#include "fit/schedule.h"
#include "fit/uncertainty.h"

enum { MOST_TRIALS = 16 }; /* each inverts the information; further parameters stay held */

static bool is_finite(const double *covariance, int count, int index) {
    return isfinite(covariance[index * count + index]);
}

static bool all_finite(const double *covariance, int count, const double *held) {
    bool finite = true;
    for (int i = 0; i < count; i++)
        finite &= (held && held[i] > 0) || is_finite(covariance, count, i);
    return finite;
}

/* Frees each held parameter in turn, unless that makes some unidentifiable. Writes the covariance for
 * independent errors. */
static bool free_most(Arena *arena, const Rollout *rollout, const Estimate *estimate, double *held,
                      double *covariance) {
    const int count = rollout->structure.shared;
    const Information information = {fit_linearize(arena, estimate, rollout, rollout->structure),
                                     rollout->structure, held, square(estimate->loss), rollout->flow->prior};
    if (!information.normal)
        return false;
    for (int i = 0, trials = 0; i < count && trials < MOST_TRIALS; i++) {
        if (held[i] == 0)
            continue;
        trials++;
        held[i] = 0;
        uncertainty_invert(arena, information, estimate->parameters, count, rollout->monitor, covariance);
        held[i] = all_finite(covariance, count, held) ? 0 : NORMAL_HELD;
    }
    uncertainty_invert(arena, information, estimate->parameters, count, rollout->monitor, covariance);
    return all_finite(covariance, count, held);
}

/* The identifiable parameters keep their errors, which allow for the kind of noise. The others' are widened
 * by the errors' correlation time. */
static void reduce(Arena *arena, const Flow *flow, const Estimate *estimate, const double *covariance,
                   const Monitor *monitor, double *reduced) {
    const int count = flow->parameters;
    const EstimateRun run = schedule_rerun(arena, flow, estimate, monitor);
    double *held = NEW(arena, double, structure_unknowns(run.rollout->structure));
    double *white = RESERVE(arena, double, (count * count)), *scale = RESERVE(arena, double, count);
    for (int i = 0; i < count; i++)
        held[i] = is_finite(covariance, count, i) ? 0 : NORMAL_HELD;
    if (!run.finite || !free_most(arena, run.rollout, estimate, held, white))
        return;
    for (int i = 0; i < count; i++) {
        const int own = i * count + i;
        scale[i] = held[i] > 0 || !(white[own] > 0)  ? 0
                   : is_finite(covariance, count, i) ? sqrt(covariance[own] / white[own])
                                                     : sqrt(greater(estimate->correlation_time, 1));
    }
    for (int at = 0; at < count * count; at++) {
        const double factor = scale[at / count] * scale[at % count];
        reduced[at] = factor > 0 ? factor * white[at] : 0;
    }
}

const double *identifiable_covariance(Arena *arena, const Flow *flow, const Estimate *estimate,
                                      const double *covariance, const Monitor *monitor) {
    const int count = flow->parameters;
    double *reduced = RESERVE(arena, double, (count * count));
    for (int at = 0; at < count * count; at++) {
        if (at / count == at % count && isnan(covariance[at]))
            return NULL;
        reduced[at] = isfinite(covariance[at]) ? covariance[at] : 0;
    }
    if (!all_finite(covariance, count, NULL)) {
        const ArenaMark mark = arena_mark(arena);
        reduce(arena, flow, estimate, covariance, monitor, reduced);
        arena_rewind(arena, mark);
    }
    return reduced;
}
