#include "interior/step.h"

#include "base/numbers.h"

static const double LEAST_REGULARISATION = 1e-15; /* any less is lost to rounding */
/* After their delta_w and its algorithm IC, but for a scaled Hessian. */
static const double FIRST_DAMPING = 1e-3, LEAST_DAMPING = 1e-20, MOST_DAMPING = 1e30;
/* About the scaled Hessian's order of 1. Without this term the benchmarks take 13% more iterations. */
static const double FIRST_PROXIMAL = 0.04, LEAST_PROXIMAL = 1e-3, MOST_PROXIMAL = 1e3;

/* Scaled. Newton's step changes by about this fraction, and eliminating the value still keeps six digits. */
static const double FREE_VALUE_CURVATURE = 1e-10;

/* A row's value is eliminated by its curvature, and where it has no range, no barrier gives it any. */
static void curve_free_values(const Interior *interior) {
    const Nlp *nlp = interior->nlp;
    for (int i = nlp->program->first_value; i < nlp->program->variable_count; i++)
        if (nlp->lower[i] == -INFINITY && nlp->upper[i] == INFINITY)
            interior->curvature[i] = FREE_VALUE_CURVATURE * interior->cost_scale / square(nlp->scale[i]);
}

bool interior_factor(Interior *interior, double damping) {
    interior->kernels->curvature(&interior->barrier, damping * interior->cost_scale, interior->curvature);
    if (interior->nlp->has_free_values)
        curve_free_values(interior);
    return newton_factor(interior->newton, interior->curvature,
                         interior->regularisation / interior->cost_scale);
}

bool interior_factor_convex(Interior *interior) {
    /* The least violation is seldom at one point only, so elastic problems are always damped. */
    const double least =
        greater(interior->proximal, interior_is_elastic(interior) ? 0.1 * sqrt(interior->mu) : 0);
    const double last = interior->convexifying;
    double more = 0;
    while (!interior_factor(interior, least + more)) {
        if (more == 0)
            more = last == 0 ? FIRST_DAMPING : greater(LEAST_DAMPING, last / 3);
        else
            more *= last == 0 ? 10 : 6;
        if (more > MOST_DAMPING || monitor_stopped(interior->options->monitor))
            return false;
    }
    interior->damping = least + more;
    if (more > 0) {
        interior->convexifying = more;
        interior->nonconvex |= interior->mu < 1e-3 && interior->violation.max < 1e-4;
        interior->convex_since = interior->iterations;
    }
    return true;
}

StepMeasures interior_solve_step(Interior *interior, Centering centering, const double *constraints) {
    const Barrier *barrier = &interior->barrier;
    interior->kernels->residual(barrier, interior->nlp->lagrangian_gradient, centering, interior->residual);
    newton_solve(interior->newton, interior->residual, constraints, barrier->step, interior->multiplier_step);
    return interior->kernels->complete_step(barrier, interior->nlp->cost_gradient, centering);
}

/* A target that the controls can hardly move needs a huge multiplier, which regularisation holds back. */
static void adapt_regularisation(Interior *interior) {
    const Nlp *nlp = interior->nlp;
    const int first = nlp->program->terms[TERM_PATH].offset;
    const double change = interior->kernels
                              ->norms(interior->multiplier_step + first, nlp->constraint_scale + first,
                                      nlp->constraint_count - first)
                              .max;
    const double left = interior->regularisation * change / interior->cost_scale;
    if (left > NLP_FEASIBLE / 10 && left > interior->violation.max / 2 && interior->violation.max < 1e-4)
        interior->regularisation = greater(interior->regularisation / 100, LEAST_REGULARISATION);
}

/* Where the Hessian is barely convex, steps are long and poor, and backtracking makes little progress. A
 * proximal term, as in Levenberg-Marquardt, changes their direction instead. */
static void adapt_proximal(Interior *interior) {
    if (interior->backtracks >= 2)
        interior->proximal = clamp(4 * interior->damping, FIRST_PROXIMAL, MOST_PROXIMAL);
    else if (interior->backtracks == 0)
        interior->proximal = interior->proximal < LEAST_PROXIMAL ? 0 : interior->proximal / 20;
}

void interior_adapt(Interior *interior) {
    adapt_proximal(interior);
    adapt_regularisation(interior);
}
