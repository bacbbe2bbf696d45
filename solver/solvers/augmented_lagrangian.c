/* The method of multipliers. It minimises, within the bounds,
 *
 *   f + estimates'c + c' S^-1 c / 2,   where S is a number times each constraint's scale squared,
 *
 * then moves the estimates by S^-1 c, and shrinks S if that did too little for the violation. See Conn,
 * Gould and Toint (1991). The minimisation is by Newton's method in primal-dual form: the iterate's
 * multipliers stand for estimates + S^-1 c, which is too noisy to compute when S is small. */
#include <float.h>

#include "base/numbers.h"
#include "solvers/arc_search.h"
#include "solvers/list.h"

/* A weak penalty is easier from afar, but a warm start needs no help. The least is near rounding. */
static const double FIRST_REGULARISATION = 1e-2, WARM_REGULARISATION = 1e-6, LEAST_REGULARISATION = 1e-14;
static const double EXPECTED_FRACTION = 0.1; /* of the violation left by a round: a digit each */
static const double ARMIJO = 1e-4;           /* Nocedal and Wright's c1 */

typedef struct {
    Iterate iterate;
    ActiveSet set;
    double regularisation;
    double last_violation; /* when the estimates last moved */
    double *estimates;
    double *gap;  /* c - S (multipliers - estimates), which is 0 at the minimum */
    double slope; /* along the latest step */
} MultiplierMethod;

static double compliance(const MultiplierMethod *method, int constraint) {
    const Iterate *iterate = &method->iterate;
    return method->regularisation * square(iterate->nlp->constraint_scale[constraint]) / iterate->cost_range;
}

/* Returns its largest entry, scaled. */
static double find_gap(const MultiplierMethod *method) {
    const Iterate *iterate = &method->iterate;
    const Nlp *nlp = iterate->nlp;
    for (int i = 0; i < nlp->constraint_count; i++)
        method->gap[i] = iterate->constraints[i] -
                         compliance(method, i) * (iterate->multipliers[i] - method->estimates[i]);
    return nlp->kernels->norms(method->gap, nlp->inverse_constraint_scale, nlp->constraint_count).max;
}

/* The derivative of the augmented Lagrangian in one constraint, where that has this value. */
static double multiplier_at(const MultiplierMethod *method, int constraint, double value) {
    const double entry = compliance(method, constraint);
    return entry > 0 ? method->estimates[constraint] + value / entry : 0;
}

static double slope_along_step(const MultiplierMethod *method) {
    const Iterate *iterate = &method->iterate;
    const Nlp *nlp = iterate->nlp;
    double slope = 0;
    for (int i = 0; i < nlp->variable_count; i++)
        slope += nlp->cost_gradient[i] * method->set.step[i];
    for (int i = 0; i < nlp->constraint_count; i++)
        slope += multiplier_at(method, i, iterate->constraints[i]) * method->set.change[i];
    return slope;
}

/* Armijo's test, allowing for what rounding can hide. */
static bool lowers_lagrangian(const void *context, double length, double cost) {
    const MultiplierMethod *method = context;
    const Iterate *iterate = &method->iterate;
    const Nlp *nlp = iterate->nlp;
    double rise = cost - iterate->cost;
    double magnitude = nlp->cost_magnitude;
    for (int i = 0; i < nlp->constraint_count; i++) {
        const double from = iterate->constraints[i], to = iterate->trial_constraints[i];
        const double mean = multiplier_at(method, i, (from + to) / 2);
        rise += mean * (to - from);
        magnitude += fabs(mean) * nlp->constraint_scale[i];
    }
    return isfinite(rise) &&
           rise <= ARMIJO * length * lesser(method->slope, 0) + 10 * DBL_EPSILON * magnitude;
}

/* False if the heaviest penalty leaves the violation where it is. */
static bool next_round(MultiplierMethod *method) {
    const Iterate *iterate = &method->iterate;
    const bool slow = iterate->violation > greater(EXPECTED_FRACTION * method->last_violation, NLP_FEASIBLE);
    if (method->regularisation <= LEAST_REGULARISATION && slow &&
        iterate->violation > 0.9 * method->last_violation)
        return false;
    if (slow)
        method->regularisation = greater(method->regularisation / 10, LEAST_REGULARISATION);
    method->last_violation = iterate->violation;
    row_copy(method->estimates, iterate->multipliers, iterate->nlp->constraint_count);
    find_gap(method);
    return true;
}

/* A minimum need be no more exact than the step of the estimates that it leads to. */
static bool is_minimised(const MultiplierMethod *method, double gap) {
    const Iterate *iterate = &method->iterate;
    const double allowed =
        clamp(0.01 * iterate->violation / method->regularisation, iterate->options->tolerance, 0.1);
    const double slope = iterate->stationarity * iterate->point->cost_scale / iterate->cost_range;
    return gap <= 0.1 * iterate->violation && slope <= allowed;
}

static NlpStatus run(MultiplierMethod *method) {
    Iterate *iterate = &method->iterate;
    NlpStatus status;
    while (iterate_continues(iterate, &status)) {
        if (is_minimised(method, find_gap(method)) && !next_round(method))
            return NLP_INFEASIBLE;
        if (!active_set_solve(&method->set, method->gap, method->regularisation))
            return NLP_STALLED;
        method->slope = slope_along_step(method);
        if (!arc_search(iterate, &method->set, lowers_lagrangian, method))
            return NLP_STALLED;
    }
    return status;
}

NlpOutcome augmented_lagrangian_solve(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    const int m = nlp->constraint_count;
    /* Defects add up over the stages, so a finer grid needs a heavier penalty for the same effect. */
    MultiplierMethod method = {.regularisation = (point->warm ? WARM_REGULARISATION : FIRST_REGULARISATION) /
                                                 square(nlp->program->stages),
                               .iterate = iterate_begin(arena, nlp, options, point),
                               .last_violation = INFINITY,
                               .gap = RESERVE(arena, double, m)};
    method.estimates = COPY(arena, double, point->multipliers, m);
    method.set = active_set_create(arena, &method.iterate, newton_create_regularised(arena, nlp));
    return iterate_end(arena, &method.iterate, run(&method));
}
