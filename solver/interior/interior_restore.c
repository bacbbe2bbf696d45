/* When the line search fails, the same method runs on the elastic form of the program, to lessen the
 * violation whatever the cost, until the main problem's filter takes the point. */
#include "interior/interior.h"

#include <string.h>

#include "base/numbers.h"

static const double PRICE = 1000, LARGEST_KEPT_DUAL = 1000;
static const double REQUIRED_SHARE = 0.9; /* of the violation, at most this may be left */

/* For each constraint, the excess p and shortfall n with p - n = c that minimise
 * price (p + n) - mu (log p + log n). */
void interior_center_elastic(Interior *interior) {
    const Nlp *nlp = interior->nlp;
    const Barrier *b = &interior->barrier;
    const SlackGroup excess = nlp->slacks[1], shortfall = nlp->slacks[2];
    memset(b->w + excess.variable, 0, 2 * (size_t)excess.count * sizeof(double));
    Norms violation;
    interior_evaluate(interior, b->w, interior->constraints, &violation);
    if (interior_is_elastic(interior))
        interior->mu = greater(violation.max, interior->mu);
    const double mu = interior->mu * interior->cost_scale;
    for (int i = 0; i < excess.count; i++) {
        if (nlp->elastic_weights[i] == 0)
            continue;
        const double c = interior->constraints[excess.constraint + i],
                     half = mu / (2 * nlp->elastic_weights[i]);
        const double smaller = half + square(half) / (hypot(half, c / 2) + fabs(c / 2));
        const double p = b->w[excess.variable + i] = smaller + greater(c, 0);
        const double n = b->w[shortfall.variable + i] = smaller + greater(-c, 0);
        b->lower_dual[excess.variable + i] = mu / p;
        b->lower_dual[shortfall.variable + i] = mu / n;
    }
}

static void create_restorer(Interior *interior) {
    Nlp *elastic = nlp_create(interior->arena, interior->nlp->program, &(Elasticity){0, PRICE});
    interior->restorer = interior_create(interior->arena, elastic, interior->options);
    interior->restorer->restored = interior;
}

void interior_dry_run(Arena *arena, Nlp *nlp) {
    create_restorer(interior_create(arena, nlp, NULL));
}

static void start_restorer(Interior *interior) {
    if (!interior->restorer)
        create_restorer(interior);
    Interior *restorer = interior->restorer;
    const Barrier *from = &interior->barrier, *to = &restorer->barrier;
    const int shared = interior->nlp->program->variable_count;
    nlp_take_scales(restorer->nlp);
    for (int i = 0; i < shared; i++) {
        const double most = PRICE * from->inverse_scale[i];
        restorer->nlp->lower[i] = interior->nlp->lower[i];
        restorer->nlp->upper[i] = interior->nlp->upper[i];
        to->w[i] = from->w[i];
        to->lower_dual[i] = lesser(from->lower_dual[i] / interior->cost_scale, most);
        to->upper_dual[i] = lesser(from->upper_dual[i] / interior->cost_scale, most);
    }
    memset(restorer->multipliers, 0, (size_t)restorer->nlp->constraint_count * sizeof(double));
    restorer->mu = interior->mu;
    restorer->iterations = interior->iterations;
    restorer->convexifying = restorer->caution = 0;
    interior_take_scales(restorer);
    interior_center_elastic(restorer);
    interior_begin(restorer);
}

/* Puts the restorer's point in `trial`, and returns how the sum of logs would change. */
static double offer_point(const Interior *restorer) {
    const Interior *interior = restorer->restored;
    const size_t shared = (size_t)interior->nlp->program->variable_count;
    memcpy(interior->trial, interior->barrier.w, (size_t)interior->barrier.count * sizeof(double));
    memcpy(interior->trial, restorer->barrier.w, shared * sizeof(double));
    /* The main problem's soft constraints give way as far as the restorer's do. */
    const SlackGroup own = interior->nlp->slacks[1], theirs = restorer->nlp->slacks[1];
    for (int i = 0; i < own.count; i++) {
        const double *given = restorer->barrier.w + theirs.variable + own.constraint + i;
        double *excess = interior->trial + own.variable + i, *shortfall = excess + own.count;
        const double net = interior->nlp->elastic_weights[i] > 0 ? given[0] - given[theirs.count] : 0,
                     least = lesser(*excess, *shortfall);
        *excess = least + greater(net, 0);
        *shortfall = least + greater(-net, 0);
    }
    return interior->kernels->log_gain(&interior->barrier, interior->trial);
}

bool interior_is_restored(const Interior *restorer) {
    const Interior *interior = restorer->restored;
    const double log_sum = interior->log_sum + offer_point(restorer);
    Norms violation;
    const double cost = interior_evaluate(interior, interior->trial, interior->trial_constraints, &violation);
    return violation.sum <= REQUIRED_SHARE * interior->violation.sum &&
           interior_filter_accepts(interior, interior_merit(interior, cost, log_sum, violation));
}

/* The old multipliers say little about the new point. */
static void take_point(Interior *interior) {
    const Barrier *b = &interior->barrier;
    const double gain = offer_point(interior->restorer), mu = interior->mu * interior->cost_scale;
    interior->log_sum += isfinite(gain) ? gain : 0;
    memcpy(b->w, interior->trial, (size_t)b->count * sizeof(double));
    memset(interior->multipliers, 0, (size_t)interior->nlp->constraint_count * sizeof(double));
    for (int i = 0; i < b->count; i++) {
        const double most = LARGEST_KEPT_DUAL * interior->cost_scale * b->inverse_scale[i];
        b->lower_dual[i] = lesser(mu / (b->w[i] - b->lower[i]), most);
        b->upper_dual[i] = lesser(mu / (b->upper[i] - b->w[i]), most);
        b->lower_dual_step[i] = b->upper_dual_step[i] = 0;
    }
    interior->kernels->accept(b, 0, mu);
    interior_differentiate(interior);
}

NlpStatus interior_restore(Interior *interior) {
    if (interior->violation.max <= 1e-2 * interior->options->tolerance)
        return NLP_STALLED;
    interior_filter_add(interior);
    start_restorer(interior);
    const NlpStatus status = interior_iterate(interior->restorer);
    interior->iterations = interior->restorer->iterations;
    take_point(interior);
    if (status == NLP_INFEASIBLE && interior->violation.max <= 100 * interior->options->tolerance) {
        interior->filter_count = 0; /* feasible after all: it was the filter that stood in the way */
        return NLP_CONVERGED;
    }
    return status;
}
