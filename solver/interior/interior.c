#include "interior/interior.h"

#include <string.h>

#include "base/numbers.h"
#include "interior/restoration.h"
#include "nlp/redundancy.h"
#include "nlp/scaling.h"

/* The cost's scale, which the predictor soon lowers; and without the predictor, Ipopt's default. */
static const double FIRST_MU = 1, FIRST_MONOTONE_MU = 0.1;
static const double SADDLE_CURVATURE = 1e-6; /* less negative curvature than this may be the tolerance's */
/* At SHORT_STEPS in a row of this length or less, another start is likely to be quicker than going on. */
static const double SHORT_LENGTH = 0.02;
enum { SHORT_STEPS = 3, MOST_IDLE_STEPS = 20 }; /* the second leaves mu time to reach its least */

static NlpStatus classify_solution(Interior *interior) {
    const bool known_convex = interior->iterations > 0 && interior->damping == 0 && !interior->outer.advance;
    const bool minimum =
        known_convex || interior_is_elastic(interior) || interior_factor(interior, SADDLE_CURVATURE);
    return minimum ? NLP_CONVERGED : NLP_SADDLE;
}

static void report(const Interior *interior) {
    const double done = log(FIRST_MU / interior->mu) / log(FIRST_MU / interior_least_mu(interior));
    monitor_report(interior->options->monitor,
                   (Progress){"solving", clamp(done, 0, 1), interior->iterations, interior->cost});
}

static NlpStatus iterate(Interior *interior);

/* Reduces the violation until the filter accepts the point: NLP_CONVERGED. Otherwise, why it could not. */
static NlpStatus restore(Interior *interior) {
    if (interior->violation.max <= 1e-2 * interior->options->tolerance)
        return NLP_STALLED;
    interior_filter_add(interior);
    restoration_start(interior);
    const NlpStatus status = iterate(interior->restorer);
    interior->iterations = interior->restorer->iterations;
    restoration_finish(interior);
    if (status == NLP_INFEASIBLE && interior->violation.max <= 100 * interior->options->tolerance) {
        interior->filter_count = 0; /* feasible after all: it was the filter that stood in the way */
        return NLP_CONVERGED;
    }
    return status;
}

/* One iteration. NLP_CONVERGED means only that there may be another. */
static NlpStatus advance(Interior *interior, KktError error, int *short_steps) {
    const NlpOptions *options = interior->options;
    if (options->monitor && options->monitor->report && !interior_is_elastic(interior))
        report(interior);
    interior->iterations++;
    if (interior->outer.advance)
        return interior->outer.advance(interior->outer.context, error);
    if (!interior_factor_convex(interior) ||
        !interior_search_line(interior, interior_update_mu(interior, error)))
        return options->fail_fast || interior_is_elastic(interior) ? NLP_STALLED : restore(interior);
    interior_adapt(interior);
    *short_steps = interior->length < SHORT_LENGTH ? *short_steps + 1 : 0;
    const bool stuck = *short_steps >= SHORT_STEPS && interior->violation.sum > interior->small_violation;
    return (options->fail_fast && stuck) || interior->idle_steps > MOST_IDLE_STEPS ? NLP_STALLED
                                                                                   : NLP_CONVERGED;
}

static NlpStatus grow(Interior *interior) {
    if (scaling_grow(interior->nlp, interior->barrier.w) > NLP_ENDLESS)
        return NLP_UNBOUNDED;
    interior_take_scales(interior);
    interior_begin(interior);
    return NLP_CONVERGED;
}

static NlpStatus iterate(Interior *interior) {
    const NlpOptions *options = interior->options;
    NlpStatus status = NLP_CONVERGED;
    for (int first = interior->iterations, short_steps = 0; !monitor_stopped(options->monitor);) {
        if (status != NLP_CONVERGED)
            return status;
        const BarrierMeasures measures =
            interior->kernels->measure(&interior->barrier, interior->nlp->lagrangian_gradient);
        if (!isfinite(measures.dual_error + interior->cost + interior->violation.sum))
            return NLP_UNDEFINED;
        if (interior->restored && interior->iterations > first && restoration_is_done(interior))
            return NLP_CONVERGED;
        const KktError error = interior_error(interior, measures);
        if (interior_error_at(error, options->barrier) <= options->tolerance &&
            interior->violation.max <= NLP_FEASIBLE)
            return interior->restored ? NLP_INFEASIBLE : classify_solution(interior);
        if (interior->iterations >= options->max_iterations)
            return NLP_ITERATION_LIMIT;
        if (redundancy_release(interior->nlp, interior->iterations, interior->violation.max))
            return NLP_STALLED;
        const bool outgrown = measures.largest > NLP_OUTGROWN && !interior_is_elastic(interior);
        status = outgrown ? grow(interior) : advance(interior, error, &short_steps);
    }
    return NLP_STOPPED;
}

/* With a small barrier given, the guess is taken to be close, and is disturbed as little as may be. */
static void start_cold(Interior *interior, double mu) {
    const Barrier *b = &interior->barrier;
    interior->mu = mu > 0 ? mu : interior->options->monotone ? FIRST_MONOTONE_MU : FIRST_MU;
    nlp_start_inside(interior->nlp, b->w, lesser(interior->mu, NLP_BOUND_PUSH), interior->constraints);
    for (int i = 0; i < b->count; i++)
        b->lower_dual[i] = b->upper_dual[i] = interior->cost_scale * b->inverse_scale[i];
    for (int i = 0; mu > 0 && i < b->count; i++) {
        b->lower_dual[i] = mu * interior->cost_scale / (b->w[i] - b->lower[i]);
        b->upper_dual[i] = mu * interior->cost_scale / (b->upper[i] - b->w[i]);
    }
    if (interior->nlp->slack_count > 1)
        interior_center_elastic(interior);
}

static NlpPoint point_of(const Interior *interior) {
    const Barrier *b = &interior->barrier;
    const int n = b->count, m = interior->nlp->constraint_count;
    const double scale = interior->cost_scale, mu = interior->mu;
    return (NlpPoint){n, m, b->w, interior->multipliers, b->lower_dual, b->upper_dual, scale, mu, true};
}

Interior *interior_start(Arena *arena, Nlp *nlp, const NlpOptions *options, const NlpPoint *point,
                         bool warm) {
    Interior *interior = interior_create(arena, nlp, options);
    interior->cost_scale = point->cost_scale;
    NlpPoint own = point_of(interior);
    if (warm) {
        nlp_point_copy(point, &own);
        interior->mu = greater(point->mu, interior_least_mu(interior));
        if (point->mu > 0)
            interior->kernels->recenter(&interior->barrier, interior->mu * interior->cost_scale,
                                        sqrt(interior->mu));
    } else {
        memcpy(own.w, point->w, (size_t)nlp->program->first_value * sizeof(double));
        start_cold(interior, point->mu);
    }
    interior_begin(interior);
    return interior;
}

bool interior_is_saddle(Arena *arena, Nlp *nlp, const NlpOptions *options, const NlpPoint *point) {
    return classify_solution(interior_start(arena, nlp, options, point, true)) == NLP_SADDLE;
}

NlpOutcome interior_run(Interior *interior, NlpPoint *point) {
    nlp_set_origin(interior->nlp, interior->barrier.w);
    const NlpStatus status = iterate(interior);
    const NlpPoint own = point_of(interior);
    nlp_point_copy(&own, point);
    return (NlpOutcome){status,
                        interior->iterations,
                        interior->cost,
                        interior->violation.max,
                        interior->nonconvex,
                        interior->convex_since};
}

NlpOutcome interior_solve(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    return interior_run(interior_start(arena, nlp, options, point, point->warm), point);
}

void interior_dry_run(Arena *arena, Nlp *nlp) {
    restoration_create(interior_create(arena, nlp, NULL));
}
