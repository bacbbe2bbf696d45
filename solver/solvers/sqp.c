/* Sequential quadratic programming. Each step solves the quadratic program at the iterate, with the exact
 * Hessian and an active set for the bounds, and is cut back until it lowers the exact penalty function
 * f + weight |c|. See Nocedal and Wright, "Numerical Optimization", chapter 18. */
#include <cblas.h>

#include "base/numbers.h"
#include "solvers/arc_search.h"
#include "solvers/list.h"
#include "solvers/merit.h"

/* Below the interior-point method's, since a step that misses the linearised constraints is rejected here. */
static const double REGULARISATION = 1e-11;
static const double WELL_DAMPED = 1e-2; /* with this much, rounding is not why a QP has no solution */
static const double SLACK = 1e-4; /* of its length, what a step may miss the linearised constraints by */
enum { MOST_RELAXATIONS = 6 };    /* by then a step removes under a thousandth of the violation */

typedef struct {
    Iterate iterate;
    ActiveSet set;
    MeritFunction merit;
    double *constraints, *product; /* scratch */
} Sqp;

/* Far from a solution, the linearised constraints may contradict the bounds. The program then removes only a
 * fraction of the violation, as Powell proposed. Returns the violation left, or NAN if there is no step. */
static double find_step(Sqp *sqp, double violation) {
    const Iterate *iterate = &sqp->iterate;
    const Nlp *nlp = iterate->nlp;
    for (int relaxations = 0; relaxations <= MOST_RELAXATIONS; relaxations++) {
        const double fraction = pow(0.25, relaxations);
        for (int i = 0; i < nlp->constraint_count; i++)
            sqp->constraints[i] = fraction * iterate->constraints[i];
        if (!active_set_solve(&sqp->set, sqp->constraints, REGULARISATION))
            break;
        nlp->kernels->combine(sqp->constraints, iterate->constraints, 1, sqp->set.change,
                              nlp->constraint_count);
        const double left = merit_violation(nlp, sqp->constraints);
        const double noise = SLACK * lesser(iterate_norm(iterate, sqp->set.step), 1) + NLP_FEASIBLE / 10;
        if (left <= (1 - 0.99 * fraction) * violation + noise)
            return left;
    }
    return NAN;
}

static double find_curvature(const Sqp *sqp) {
    const Nlp *nlp = sqp->iterate.nlp;
    const double *step = sqp->set.step;
    for (int i = 0; i < nlp->variable_count; i++)
        sqp->product[i] = sqp->set.damping * sqp->iterate.unit[i] * step[i];
    nlp_add_hessian_product(nlp, step, sqp->product);
    return greater(cblas_ddot(nlp->variable_count, sqp->product, 1, step, 1) / 2, 0);
}

static bool lowers_merit(const void *context, double length, double cost) {
    const Sqp *sqp = context;
    return merit_accepts(&sqp->merit, length, cost,
                         merit_violation(sqp->iterate.nlp, sqp->iterate.trial_constraints));
}

static bool advance(Sqp *sqp) {
    Iterate *iterate = &sqp->iterate;
    const Nlp *nlp = iterate->nlp;
    const double violation = merit_violation(nlp, iterate->constraints), left = find_step(sqp, violation);
    if (isnan(left)) /* a program with next to no curvature can be lost to rounding */
        return sqp->set.damping < WELL_DAMPED && active_set_damp(&sqp->set, 100);
    const double slope = cblas_ddot(nlp->variable_count, nlp->cost_gradient, 1, sqp->set.step, 1);
    merit_prepare(&sqp->merit, nlp, (StepModel){iterate->cost, violation, slope, find_curvature(sqp), left});
    return arc_search(iterate, &sqp->set, lowers_merit, sqp);
}

NlpOutcome sqp_solve(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point) {
    Sqp sqp = {.iterate = iterate_begin(arena, nlp, options, point),
               .constraints = RESERVE(arena, double, nlp->constraint_count),
               .product = RESERVE(arena, double, nlp->variable_count)};
    sqp.merit.weight = sqp.merit.least_weight = sqp.iterate.cost_range;
    sqp.set = active_set_create(arena, &sqp.iterate, newton_create(arena, nlp));
    NlpStatus status = NLP_STALLED;
    while (iterate_continues(&sqp.iterate, &status))
        if (!advance(&sqp))
            break;
    return iterate_end(arena, &sqp.iterate, status);
}
