#include "interior/barrier_update.h"

#include "base/numbers.h"
#include "nlp/scaling.h"

/* mu stays above this fraction of the error, or the iterates would stick to the bounds too early. */
static const double PREDICTED_FLOOR = 1e-5;
enum { MOST_RAISES = 10 }; /* each change of mu empties the filter, so without a limit it could cycle */

KktError interior_error(const Interior *interior, BarrierMeasures measures) {
    const Nlp *nlp = interior->nlp;
    const int bounds = interior->bound_count;
    /* An elastic variable's multiplier is large by design, and is no reason to be lax. */
    const double unit = 1 / interior->cost_scale,
                 duals = unit * greater(measures.dual_sum - nlp->elastic_weight_sum, 0);
    const double multipliers =
        unit *
        interior->kernels->norms(interior->multipliers, nlp->constraint_scale, nlp->constraint_count).sum;
    const double mean = (multipliers + duals) / (interior->equality_count + bounds);
    const double dual_error = unit * greater(measures.dual_error - scaling_slope_rounding(nlp), 0) /
                              greater(mean / NLP_LARGE_MULTIPLIER, 1);
    KktError error = {.fixed = greater(dual_error, interior->violation.max)};
    if (bounds > 0)
        error =
            (KktError){error.fixed, unit * measures.least_product, unit * measures.product_sum / bounds,
                       unit * measures.most_product, 1 / greater(duals / bounds / NLP_LARGE_MULTIPLIER, 1)};
    return error;
}

double interior_error_at(KktError error, double mu) {
    const double spread = greater(error.most_product - mu, mu - error.least_product);
    return greater(error.product_scale * spread, error.fixed);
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

/* Their equation 7, with kappa_epsilon = 10. A nonconvex problem is solved more closely, which finds the
 * better minimum more often on the benchmarks. */
static void decrease_when_solved(Interior *interior, KktError error) {
    const double closeness = interior->damping > 0 ? 3 : 10;
    while (interior->mu > interior_least_mu(interior) &&
           interior_error_at(error, interior->mu) <= closeness * interior->mu)
        set_mu(interior, interior->mu * lesser(0.2, sqrt(interior->mu)));
}

/* Returns the fraction of the corrector to use: less, the shorter the predictor's step was. Always using all
 * of it takes 14% more iterations on the benchmarks. */
static double predict_mu(Interior *interior, KktError error) {
    const StepMeasures step = interior_solve_step(interior, (Centering){0, 0}, interior->constraints);
    const ProductChange change = interior->kernels->predict(&interior->barrier);
    const double length = 1 / greater(step.primal_rate, 1), dual_length = 1 / greater(step.dual_rate, 1);
    const double total = error.mean_product * interior->bound_count * interior->cost_scale;
    const double left =
        1 + (change.primal * length + (change.dual + change.both * length) * dual_length) / total;
    const double mu = greater(error.mean_product * clamp(left * left * left, 1e-4, 1),
                              lesser(PREDICTED_FLOOR * error.fixed, error.mean_product));
    if (mu > 2 * interior->mu || (mu < 0.9 * interior->mu && interior->mu > interior_least_mu(interior)))
        set_mu(interior, mu);
    return sqrt(length * dual_length);
}

Centering interior_update_mu(Interior *interior, KktError error) {
    const bool full_steps =
        interior->damping == 0 && interior->backtracks == 0 && !interior->options->monotone;
    const bool solved = interior_error_at(error, interior->mu) <= 0.1 * interior->mu;
    double fraction = 0;
    if (full_steps && !solved && interior->bound_count > 0)
        fraction = predict_mu(interior, error);
    else
        decrease_when_solved(interior, error);
    return (Centering){interior->mu * interior->cost_scale, fraction};
}
