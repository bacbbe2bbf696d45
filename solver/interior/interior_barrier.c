/* Choosing the barrier parameter. While steps go well, a trial step towards zero shows how far it can fall
 * (Mehrotra). Otherwise it waits until its own problem is solved (Fiacco and McCormick). Each change empties
 * the filter, so it may rise only a few times. */
#include "interior/interior.h"

#include "base/numbers.h"

/* mu stays above this share of the distance, or the iterates would stick to the bounds too early. */
static const double PROBED_FLOOR = 1e-5, WAITING_FLOOR = 1e-4;
enum { MOST_RAISES = 10 };

KktError interior_distance(const Interior *interior, BarrierMeasures measures) {
    const Nlp *nlp = interior->nlp;
    const int bounds = interior->bound_count;
    /* An elastic variable's multiplier is large by design, and is no reason to be lax. */
    const double unit = 1 / interior->cost_scale,
                 duals = unit * greater(measures.dual_sum - nlp->elastic_weight_sum, 0);
    const double multipliers =
        unit *
        interior->kernels->norms(interior->multipliers, nlp->constraint_scale, nlp->constraint_count).sum;
    const double mean = (multipliers + duals) / (interior->equality_count + bounds);
    const double dual_error = unit * measures.dual_error / greater(mean / NLP_LARGE_MULTIPLIER, 1);
    KktError distance = {.fixed = greater(dual_error, interior->violation.max)};
    if (bounds > 0)
        distance =
            (KktError){distance.fixed, unit * measures.least_product, unit * measures.product_sum / bounds,
                       unit * measures.most_product, 1 / greater(duals / bounds / NLP_LARGE_MULTIPLIER, 1)};
    return distance;
}

double interior_distance_at(KktError distance, double mu) {
    const double spread = greater(distance.most_product - mu, mu - distance.least_product);
    return greater(distance.product_scale * spread, distance.fixed);
}

double interior_least_mu(const Interior *interior) {
    return greater(interior->options->barrier, interior->options->tolerance / 11);
}

static void set_mu(Interior *interior, double mu) {
    if (mu > interior->mu && interior->raises++ >= MOST_RAISES)
        return;
    interior->mu = greater(mu, interior_least_mu(interior));
    interior->filter_count = 0;
}

static void lower_when_solved(Interior *interior, KktError distance) {
    const double floor = lesser(WAITING_FLOOR * distance.fixed, 0.1),
                 closeness = interior->damping > 0 ? 3 : 10;
    if (floor > 100 * interior->mu && !interior->options->monotone)
        set_mu(interior, floor);
    while (interior->mu > interior_least_mu(interior) &&
           interior_distance_at(distance, interior->mu) <= closeness * interior->mu)
        set_mu(interior, interior->mu * lesser(0.2, sqrt(interior->mu)));
}

/* Returns the share of the second-order correction to use: less, the shorter the trial step was. */
static double probe(Interior *interior, KktError distance) {
    const StepMeasures step = interior_solve_step(interior, (Centering){0, 0}, interior->constraints);
    const ProductChange change = interior->kernels->predict(&interior->barrier);
    const double length = 1 / greater(step.primal_rate, 1), dual_length = 1 / greater(step.dual_rate, 1);
    const double total = distance.mean_product * interior->bound_count * interior->cost_scale;
    const double left =
        1 + (change.primal * length + (change.dual + change.both * length) * dual_length) / total;
    const double mu = greater(distance.mean_product * clamp(left * left * left, 1e-4, 1),
                              lesser(PROBED_FLOOR * distance.fixed, distance.mean_product));
    if (mu > 2 * interior->mu || (mu < 0.9 * interior->mu && interior->mu > interior_least_mu(interior)))
        set_mu(interior, mu);
    return sqrt(length * dual_length);
}

Centering interior_aim(Interior *interior, KktError distance) {
    const bool going_well =
        interior->damping == 0 && interior->backtracks == 0 && !interior->options->monotone;
    const bool solved = interior_distance_at(distance, interior->mu) <= 0.1 * interior->mu;
    double share = 0;
    if (going_well && !solved && interior->bound_count > 0)
        share = probe(interior, distance);
    else
        lower_when_solved(interior, distance);
    return (Centering){interior->mu * interior->cost_scale, share};
}
