/* The covariance is the inverse of J'J, times the noise's variance. A small ridge makes J'J invertible; a
 * parameter whose variance then depends on the ridge is unidentifiable. */
#include "fit/uncertainty.h"

#include "base/numbers.h"
#include "fit/schedule.h"

/* Fractions of the diagonal: one just above rounding, and ten times that. Between them the variance of an
 * unidentifiable parameter changes tenfold, and that of the others hardly at all. */
static const double SMALL_RIDGE = 1e-13, LARGE_RIDGE = 1e-12, RIDGE_EFFECT = 2;
/* A parameter smaller than its error is unidentifiable too, if the others inflate that error this much. */
static const double CONFOUNDED = 100;

/* The first `count` rows and columns of the inverse. */
static bool invert(Arena *arena, Information information, const double *diagonal, double ridge, int count,
                   const Monitor *monitor, double *inverse) {
    const int size = structure_unknowns(information.structure);
    double *vector = RESERVE(arena, double, size);
    for (int i = 0; i < size; i++)
        vector[i] = (diagonal[i] > 0 ? ridge * diagonal[i] : 1) + given_at(information.prior, i, 0);
    if (!normal_factor(information.normal, vector, monitor))
        return false;
    for (int i = 0; i < count; i++) {
        if (monitor_stopped(monitor))
            return false;
        row_fill(vector, size, 0);
        vector[i] = 1;
        normal_solve(information.normal, vector);
        for (int j = 0; j <= i; j++)
            inverse[i * count + j] = inverse[j * count + i] = vector[j];
    }
    return true;
}

void uncertainty_invert(Arena *arena, Information information, const double *parameters, int count,
                        const Monitor *monitor, double *covariance) {
    row_fill(covariance, count * count, NAN);
    double *diagonal = RESERVE(arena, double, structure_unknowns(information.structure));
    double *small = RESERVE(arena, double, (count * count)), *large = RESERVE(arena, double, (count * count));
    normal_diagonal(information.normal, diagonal);
    double boost = 1; /* where rounding is worse than was allowed for */
    while (!invert(arena, information, diagonal, boost * SMALL_RIDGE, count, monitor, small) ||
           !invert(arena, information, diagonal, boost * LARGE_RIDGE, count, monitor, large))
        if ((boost *= 10) > 1e6)
            return;
    for (int i = 0; i < count; i++) {
        const int own = i * count + i;
        const double variance = information.variance * small[own];
        const bool singular = diagonal[i] == 0 || small[own] > RIDGE_EFFECT * large[own];
        const bool confounded =
            variance > square(parameters[i]) && small[own] * diagonal[i] > square(CONFOUNDED);
        covariance[own] =
            (singular || confounded) && !prior_covers(information.joint, i) ? INFINITY : variance;
        for (int j = 0; j < i; j++)
            if (isfinite(covariance[own] + covariance[j * count + j]))
                covariance[i * count + j] = covariance[j * count + i] =
                    information.variance * small[i * count + j];
    }
}

static void assess(Arena *arena, const Rollout *rollout, const Estimate *estimate, double *covariance) {
    const BlockStructure structure = rollout->structure;
    NormalEquations *normal = fit_linearize(arena, estimate, rollout, structure);
    if (normal)
        uncertainty_invert(
            arena, (Information){normal, structure, NULL, square(estimate->loss), rollout->flow->prior},
            estimate->parameters, structure.shared, rollout->monitor, covariance);
}

void uncertainty_assess(Arena *arena, const Flow *flow, const Estimate *estimate, const Monitor *monitor,
                        double *covariance) {
    row_fill(covariance, flow->parameters * flow->parameters, NAN);
    if (!isfinite(estimate->loss))
        return;
    const ArenaMark mark = arena_mark(arena);
    const EstimateRun run = schedule_rerun(arena, flow, estimate, monitor);
    if (run.finite)
        assess(arena, run.rollout, estimate, covariance);
    arena_rewind(arena, mark);
}
