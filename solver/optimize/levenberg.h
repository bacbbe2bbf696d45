/* Levenberg-Marquardt with geodesic acceleration (Transtrum and Sethna, 2012), for
 *
 *     cost(x) = 1/2 |r(x)|^2 + 1/2 sum of prior_weight (x - prior_mean)^2,   lower <= x <= upper.
 *
 * The caller runs the loop, and so decides when to give up, and may reweigh the problem between steps. */
#pragma once

#include "optimize/prior.h"

typedef struct {
    BlockStructure structure;
    /* Writes r(x). False where that is undefined. */
    bool (*evaluate)(void *context, const double *x, double *residuals);
    /* Calls normal_add_row() for each residual, at the x that was last evaluated. */
    bool (*linearize)(void *context, NormalEquations *normal);
    void *context;
    const double *lower, *upper;             /* per shared unknown; both may be NULL */
    const double *prior_weight, *prior_mean; /* per unknown; both may be NULL */
    /* Damp the shared unknowns alike, as suits a network's weights, and not each by its own curvature. */
    bool uniform_scale;
    const double *block_lower, *block_upper; /* per unknown of the blocks; both may be NULL */
    /* Per unknown, or NULL: while it is positive, its steps are taken in its logarithm. */
    const bool *logarithmic;
    /* NULL, or a further prior, whose cost counts so many times. */
    const GaussianPrior *joint_prior;
    const double *joint_weight;
} LeastSquares;

typedef enum {
    STEP_TAKEN,
    STEP_CONVERGED, /* no step lowers the cost by more than the tolerance */
    STEP_STUCK,     /* the problem is undefined at x, or wherever the cost would fall */
    STEP_STOPPED,   /* by the monitor */
} StepOutcome;

typedef struct Levenberg Levenberg;

/* The problem's arrays are read at every step. */
Levenberg *levenberg_create(Arena *arena, LeastSquares problem, const Monitor *monitor);

/* Lowers the cost by moving x, which lies within its bounds. The problem must have been evaluated last at x;
 * unless the monitor stops the step, that holds afterwards too. */
StepOutcome levenberg_step(Levenberg *solver, double *x, double tolerance);
