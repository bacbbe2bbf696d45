#include "solvers/merit.h"

#include <float.h>

#include "base/numbers.h"

/* Byrd, Curtis and Nocedal's eta, and tau: the cost may not undo this much of the violation's fall. */
static const double ARMIJO = 1e-8, KEPT_FRACTION = 0.2;

double merit_violation(const Nlp *nlp, const double *constraints) {
    double sum = 0;
    VECTORIZE(reduction(+ : sum))
    for (int i = 0; i < nlp->constraint_count; i++)
        sum += square(constraints[i] * nlp->inverse_constraint_scale[i]);
    return sqrt(sum);
}

static double predicted_decrease(const MeritFunction *merit, StepModel model) {
    return merit->weight * (model.violation - model.violation_left) - model.slope;
}

bool merit_predicts_decrease(const MeritFunction *merit, StepModel model) {
    const double reference = greater(model.violation, model.violation_left - model.violation);
    return predicted_decrease(merit, model) >=
           model.curvature + KEPT_FRACTION / 2 * merit->weight * reference;
}

void merit_prepare(MeritFunction *merit, const Nlp *nlp, StepModel model) {
    const double rounding = 10 * DBL_EPSILON * sqrt(nlp->constraint_count);
    const double gain = model.violation - model.violation_left;
    if (gain > rounding) {
        /* A weight that one bad step called for would make all later steps short, so it decays. Without
         * that, sqp took 2.7 times the iterations on the benchmarks. */
        const double needed = (model.slope + model.curvature) / ((1 - KEPT_FRACTION) * gain);
        merit->weight =
            greater(greater(needed, (merit->weight + greater(needed, 0)) / 2), merit->least_weight);
    }
    merit->model = model;
    merit->noise =
        10 * DBL_EPSILON * greater(fabs(model.cost), nlp->cost_magnitude) + merit->weight * rounding;
}

bool merit_accepts(const MeritFunction *merit, double length, double cost, double violation) {
    const StepModel from = merit->model;
    const double fall = from.cost - cost + merit->weight * (from.violation - violation);
    return isfinite(fall) &&
           fall + merit->noise >= ARMIJO * length * greater(predicted_decrease(merit, from), 0);
}
