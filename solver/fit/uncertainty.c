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

/* The shared unknowns' part of the diagonal of the inverse. */
static bool invert(Arena *arena, NormalEquations *normal, BlockStructure structure, const double *diagonal,
                   double ridge, const Monitor *monitor, double *variances) {
    const int size = structure_unknowns(structure);
    double *vector = RESERVE(arena, double, size);
    for (int i = 0; i < size; i++)
        vector[i] = diagonal[i] > 0 ? ridge * diagonal[i] : 1;
    if (!normal_factor(normal, vector, monitor))
        return false;
    for (int i = 0; i < structure.shared; i++) {
        if (monitor_stopped(monitor))
            return false;
        row_fill(vector, size, 0);
        vector[i] = 1;
        normal_solve(normal, vector);
        variances[i] = vector[i];
    }
    return true;
}

static void assess(Arena *arena, const Rollout *rollout, const Estimate *estimate, double *standard_errors) {
    const BlockStructure structure = rollout->structure;
    double *weights = RESERVE(arena, double, structure.residuals);
    fit_weights(estimate, rollout, 1, weights);
    NormalEquations *normal = normal_create(arena, structure, 0);
    normal_clear(normal, false);
    if (!rollout_linearize(rollout, weights, normal))
        return;
    normal_finish(normal);

    double *diagonal = RESERVE(arena, double, structure_unknowns(structure));
    double *small = RESERVE(arena, double, structure.shared);
    double *large = RESERVE(arena, double, structure.shared);
    normal_diagonal(normal, diagonal);
    double boost = 1; /* where rounding is worse than was allowed for */
    while (!invert(arena, normal, structure, diagonal, boost * SMALL_RIDGE, rollout->monitor, small) ||
           !invert(arena, normal, structure, diagonal, boost * LARGE_RIDGE, rollout->monitor, large))
        if ((boost *= 10) > 1e6)
            return;
    for (int i = 0; i < structure.shared; i++) {
        const double error = estimate->loss * sqrt(small[i]);
        const bool singular = diagonal[i] == 0 || small[i] > RIDGE_EFFECT * large[i];
        const bool confounded =
            error > fabs(estimate->parameters[i]) && small[i] * diagonal[i] > square(CONFOUNDED);
        standard_errors[i] = singular || confounded ? INFINITY : error;
    }
}

void uncertainty_assess(Arena *arena, const Flow *flow, const Estimate *estimate, const Monitor *monitor,
                        double *standard_errors) {
    row_fill(standard_errors, flow->parameters, NAN);
    if (!isfinite(estimate->loss))
        return;
    const ArenaMark mark = arena_mark(arena);
    const Windows windows = schedule_windows(arena, flow->records, estimate->window);
    const EstimateRun run = estimate_run(arena, flow, estimate, windows, estimate->integration, monitor);
    if (run.finite)
        assess(arena, run.rollout, estimate, standard_errors);
    arena_rewind(arena, mark);
}
