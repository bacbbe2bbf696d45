/* The interior-point method's start, its main loop, and its end. */
#include "interior/interior.h"

#include <string.h>

#include "base/names.h"
#include "base/numbers.h"
#include "nlp/scaling.h"

static const double FIRST_MU = 1, FIRST_MONOTONE_MU = 0.1;
static const double SADDLE_CURVATURE = 1e-6;
/* For a hundred stages or more. With fewer, each control has more say in the end, and a stiff end would drown
 * its cost. */
static const double FIRST_REGULARISATION = 1e-9;
/* So many steps in a row this short are the mark of a bad start. */
static const double SHORT_LENGTH = 0.02;
enum { SHORT_STEPS = 3, MOST_IDLE_STEPS = 20 };

void interior_take_scales(Interior *interior) {
    const Nlp *nlp = interior->nlp;
    const Barrier *b = &interior->barrier;
    int bounds = 0, equalities = 0;
    for (int i = 0; i < b->count; i++) {
        const bool free = nlp->lower[i] < nlp->upper[i];
        b->lower[i] = free ? nlp->lower[i] : -INFINITY;
        b->upper[i] = free ? nlp->upper[i] : INFINITY;
        b->scale[i] = free ? nlp->scale[i] : 0;
        b->inverse_scale[i] = free ? 1 / nlp->scale[i] : 0;
        bounds += (b->lower[i] > -INFINITY) + (b->upper[i] < INFINITY);
    }
    for (int t = 0; t < TERM_COUNT; t++)
        equalities += nlp->program->terms[t].constraints * nlp->program->terms[t].nodes;
    interior->bound_count = bounds;
    interior->equality_count = equalities;
}

Interior *interior_create(Arena *arena, Nlp *nlp, const NlpOptions *options) {
    Interior *interior = NEW(arena, Interior, 1);
    *interior =
        (Interior){.arena = arena,
                   .nlp = nlp,
                   .kernels = nlp->kernels,
                   .options = options,
                   .newton = newton_create(arena, nlp),
                   .cost_scale = 1,
                   .regularisation = FIRST_REGULARISATION * square(greater(100.0 / nlp->program->stages, 1)),
                   .barrier.count = nlp->variable_count};
    Barrier *b = &interior->barrier;
    double **per_variable[] = {&b->lower,
                               &b->upper,
                               &b->scale,
                               &b->inverse_scale,
                               &b->w,
                               &b->lower_dual,
                               &b->upper_dual,
                               &b->lower_inverse,
                               &b->upper_inverse,
                               &b->lower_dual_step,
                               &b->upper_dual_step,
                               &b->step,
                               &b->lower_correction,
                               &b->upper_correction,
                               &interior->trial,
                               &interior->curvature,
                               &interior->residual};
    double **per_constraint[] = {&interior->multipliers, &interior->multiplier_step, &interior->constraints,
                                 &interior->trial_constraints, &interior->corrected_constraints};
    for (int i = 0; i < COUNT_OF(per_variable); i++)
        *per_variable[i] = NEW(arena, double, nlp->variable_count);
    for (int i = 0; i < COUNT_OF(per_constraint); i++)
        *per_constraint[i] = NEW(arena, double, nlp->constraint_count);
    interior_take_scales(interior);
    return interior;
}

static Norms measure_violation(const Interior *interior, const double *constraints) {
    const Nlp *nlp = interior->nlp;
    return interior->kernels->norms(constraints, nlp->inverse_constraint_scale, nlp->constraint_count);
}

double interior_evaluate(const Interior *interior, const double *w, double *constraints, Norms *violation) {
    const double cost = nlp_evaluate(interior->nlp, w, constraints);
    *violation = measure_violation(interior, constraints);
    return cost;
}

void interior_differentiate(Interior *interior) {
    interior->cost = nlp_differentiate(interior->nlp, interior->barrier.w, 1, interior->multipliers,
                                       interior->constraints);
    interior->violation = measure_violation(interior, interior->constraints);
}

void interior_begin(Interior *interior) {
    interior->kernels->accept(&interior->barrier, 0, interior->mu * interior->cost_scale);
    interior_differentiate(interior);
    interior->filter_count = 0;
    /* Far tighter than Ipopt's ceiling, since ours is scaled: past it, the linearisations mislead. */
    interior->most_violation =
        greater(2 * interior->violation.sum, 0.01 * max_int(interior->nlp->program->stages, 100));
    interior->small_violation = 1e-4 * greater(interior->violation.sum, 1);
}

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

/* One iteration. NLP_CONVERGED means only that there may be another. */
static NlpStatus advance(Interior *interior, KktError distance, int *short_steps) {
    const NlpOptions *options = interior->options;
    if (options->monitor && options->monitor->report && !interior_is_elastic(interior))
        report(interior);
    interior->iterations++;
    if (interior->outer.advance)
        return interior->outer.advance(interior->outer.context, distance);
    if (!interior_factor_convex(interior) ||
        !interior_search_line(interior, interior_aim(interior, distance)))
        return options->fail_fast || interior_is_elastic(interior) ? NLP_STALLED : interior_restore(interior);
    interior_learn(interior);
    *short_steps = interior->length < SHORT_LENGTH ? *short_steps + 1 : 0;
    const bool jammed = *short_steps >= SHORT_STEPS && interior->violation.sum > interior->small_violation;
    return (options->fail_fast && jammed) || interior->idle_steps > MOST_IDLE_STEPS ? NLP_STALLED
                                                                                    : NLP_CONVERGED;
}

static NlpStatus grow(Interior *interior) {
    if (scaling_grow(interior->nlp, interior->barrier.w) > NLP_ENDLESS)
        return NLP_UNBOUNDED;
    interior_take_scales(interior);
    interior_begin(interior);
    return NLP_CONVERGED;
}

NlpStatus interior_iterate(Interior *interior) {
    const NlpOptions *options = interior->options;
    NlpStatus status = NLP_CONVERGED;
    for (int first = interior->iterations, short_steps = 0; !monitor_stopped(options->monitor);) {
        if (status != NLP_CONVERGED)
            return status;
        const BarrierMeasures measures =
            interior->kernels->measure(&interior->barrier, interior->nlp->lagrangian_gradient);
        if (!isfinite(measures.dual_error + interior->cost + interior->violation.sum))
            return NLP_UNDEFINED;
        if (interior->restored && interior->iterations > first && interior_is_restored(interior))
            return NLP_CONVERGED;
        const KktError distance = interior_distance(interior, measures);
        if (interior_distance_at(distance, options->barrier) <= options->tolerance &&
            interior->violation.max <= NLP_FEASIBLE)
            return interior->restored ? NLP_INFEASIBLE : classify_solution(interior);
        if (interior->iterations >= options->max_iterations)
            return NLP_ITERATION_LIMIT;
        const bool outgrown = measures.largest > NLP_OUTGROWN && !interior_is_elastic(interior);
        status = outgrown ? grow(interior) : advance(interior, distance, &short_steps);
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
    return (NlpPoint){b->count,
                      interior->nlp->constraint_count,
                      b->w,
                      interior->multipliers,
                      b->lower_dual,
                      b->upper_dual,
                      interior->cost_scale,
                      interior->mu,
                      true};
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
    const NlpStatus status = interior_iterate(interior);
    const NlpPoint own = point_of(interior);
    nlp_point_copy(&own, point);
    return (NlpOutcome){status, interior->iterations, interior->cost, interior->violation.max,
                        interior->nonconvex};
}

NlpOutcome interior_solve(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    return interior_run(interior_start(arena, nlp, options, point, point->warm), point);
}
