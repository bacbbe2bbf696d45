#include "solvers/merit.h"

#include <float.h>

#include "base/numbers.h"

static const double ARMIJO = 1e-8;
static const double KEPT_SHARE = 0.2; /* of what less violation gains, the cost may not take this back */

Penalty penalty_create(double cost_scale) {
    return (Penalty){.price = cost_scale, .least_price = cost_scale};
}

double penalty_violation(const Nlp *nlp, const double *constraints) {
    double sum = 0;
    VECTORIZE(reduction(+ : sum))
    for (int i = 0; i < nlp->constraint_count; i++)
        sum += square(constraints[i] * nlp->inverse_constraint_scale[i]);
    return sqrt(sum);
}

static double promise(const Penalty *penalty, Outlook outlook) {
    return penalty->price * (outlook.violation - outlook.violation_left) - outlook.slope;
}

bool penalty_promises(const Penalty *penalty, Outlook outlook) {
    const double at_stake = greater(outlook.violation, outlook.violation_left - outlook.violation);
    return promise(penalty, outlook) >= outlook.bend + KEPT_SHARE / 2 * penalty->price * at_stake;
}

void penalty_prepare(Penalty *penalty, const Nlp *nlp, Outlook outlook) {
    const double rounding = 10 * DBL_EPSILON * sqrt(nlp->constraint_count);
    const double gain = outlook.violation - outlook.violation_left;
    if (gain > rounding) {
        /* A price that one wild step called for would make all later steps crawl, so it decays. */
        const double needed = (outlook.slope + outlook.bend) / ((1 - KEPT_SHARE) * gain);
        penalty->price =
            greater(greater(needed, (penalty->price + greater(needed, 0)) / 2), penalty->least_price);
    }
    penalty->outlook = outlook;
    penalty->noise =
        10 * DBL_EPSILON * greater(fabs(outlook.cost), nlp->cost_magnitude) + penalty->price * rounding;
}

bool penalty_accepts(const Penalty *penalty, double length, double cost, double violation) {
    const Outlook from = penalty->outlook;
    const double fall = from.cost - cost + penalty->price * (from.violation - violation);
    return isfinite(fall) && fall + penalty->noise >= ARMIJO * length * greater(promise(penalty, from), 0);
}
