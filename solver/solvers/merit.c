#include "solvers/merit.h"

#include <float.h>

#include "base/numbers.h"

static const double ARMIJO = 1e-8;
static const double KEPT_SHARE = 0.2; /* of what less violation gains, the cost may not take this back */

MeritFunction merit_create(double cost_scale) {
    return (MeritFunction){.price = cost_scale, .least_price = cost_scale};
}

double merit_violation(const Nlp *nlp, const double *constraints) {
    double sum = 0;
    VECTORIZE(reduction(+ : sum))
    for (int i = 0; i < nlp->constraint_count; i++)
        sum += square(constraints[i] * nlp->inverse_constraint_scale[i]);
    return sqrt(sum);
}

static double promise(const MeritFunction *penalty, StepModel model) {
    return penalty->price * (model.violation - model.violation_left) - model.slope;
}

bool merit_predicts_decrease(const MeritFunction *penalty, StepModel model) {
    const double at_stake = greater(model.violation, model.violation_left - model.violation);
    return promise(penalty, model) >= model.bend + KEPT_SHARE / 2 * penalty->price * at_stake;
}

void merit_prepare(MeritFunction *penalty, const Nlp *nlp, StepModel model) {
    const double rounding = 10 * DBL_EPSILON * sqrt(nlp->constraint_count);
    const double gain = model.violation - model.violation_left;
    if (gain > rounding) {
        /* A price that one wild step called for would make all later steps crawl, so it decays. */
        const double needed = (model.slope + model.bend) / ((1 - KEPT_SHARE) * gain);
        penalty->price =
            greater(greater(needed, (penalty->price + greater(needed, 0)) / 2), penalty->least_price);
    }
    penalty->model = model;
    penalty->noise =
        10 * DBL_EPSILON * greater(fabs(model.cost), nlp->cost_magnitude) + penalty->price * rounding;
}

bool merit_accepts(const MeritFunction *penalty, double length, double cost, double violation) {
    const StepModel from = penalty->model;
    const double fall = from.cost - cost + penalty->price * (from.violation - violation);
    return isfinite(fall) && fall + penalty->noise >= ARMIJO * length * greater(promise(penalty, from), 0);
}
