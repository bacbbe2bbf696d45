#include "interior/restoration.h"

#include <string.h>

#include "base/numbers.h"

/* Their rho, and kappa_resto: the fraction of the violation that may be left. */
static const double PENALTY_WEIGHT = 1000, REQUIRED_FRACTION = 0.9;

/* For each constraint, the excess p and shortfall n with p - n = c that minimise
 * weight (p + n) - mu (log p + log n). */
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

void restoration_create(Interior *interior) {
    Nlp *elastic = nlp_create(interior->arena, interior->nlp->program, &(Elasticity){0, PENALTY_WEIGHT});
    interior->restorer = interior_create(interior->arena, elastic, interior->options);
    interior->restorer->restored = interior;
}

void restoration_start(Interior *interior) {
    if (!interior->restorer)
        restoration_create(interior);
    Interior *restorer = interior->restorer;
    const Barrier *from = &interior->barrier, *to = &restorer->barrier;
    const int shared = interior->nlp->program->variable_count;
    nlp_take_scales(restorer->nlp);
    for (int i = 0; i < shared; i++) {
        restorer->nlp->lower[i] = interior->nlp->lower[i];
        restorer->nlp->upper[i] = interior->nlp->upper[i];
        to->w[i] = from->w[i];
        to->lower_dual[i] = from->lower_dual[i] / interior->cost_scale;
        to->upper_dual[i] = from->upper_dual[i] / interior->cost_scale;
    }
    memset(restorer->multipliers, 0, (size_t)restorer->nlp->constraint_count * sizeof(double));
    restorer->mu = interior->mu;
    restorer->iterations = interior->iterations;
    restorer->convexifying = restorer->proximal = 0;
    interior_take_scales(restorer);
    interior_center_elastic(restorer);
    interior_begin(restorer);
}

/* Puts the restorer's point in `trial`, and returns how the sum of logs would change. */
static double load_trial(const Interior *restorer) {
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

bool restoration_is_done(const Interior *restorer) {
    const Interior *interior = restorer->restored;
    const double log_sum = interior->log_sum + load_trial(restorer);
    Norms violation;
    const double cost = interior_evaluate(interior, interior->trial, interior->trial_constraints, &violation);
    return violation.sum <= REQUIRED_FRACTION * interior->violation.sum &&
           interior_filter_accepts(interior, interior_filter_entry(interior, cost, log_sum, violation));
}

/* The old multipliers say little about the new point. */
void restoration_finish(Interior *interior) {
    const Barrier *b = &interior->barrier;
    const double gain = load_trial(interior->restorer), mu = interior->mu * interior->cost_scale;
    interior->log_sum += isfinite(gain) ? gain : 0;
    memcpy(b->w, interior->trial, (size_t)b->count * sizeof(double));
    memset(interior->multipliers, 0, (size_t)interior->nlp->constraint_count * sizeof(double));
    for (int i = 0; i < b->count; i++) {
        b->lower_dual[i] = mu / (b->w[i] - b->lower[i]);
        b->upper_dual[i] = mu / (b->upper[i] - b->w[i]);
        b->lower_dual_step[i] = b->upper_dual_step[i] = 0;
    }
    interior->kernels->accept(b, 0, mu);
    interior_differentiate(interior);
}
