/* The covariance of fitted parameters.
 *
 * It is square, by rows. A parameter that the data cannot tell apart from the others has an infinite
 * variance, and NAN in the rest of its row and column. All is NAN if the monitor stops the work. */
#pragma once

#include "fit/estimate.h"

/* Fisher's information: J'J and a diagonal, over a variance. The parameters are its first unknowns. */
typedef struct {
    NormalEquations *normal;
    BlockStructure structure;
    const double *prior; /* per unknown; may be NULL */
    double variance;
    const GaussianPrior *joint; /* NULL, or a prior that is in the equations already */
} Information;

void uncertainty_invert(Arena *arena, Information information, const double *parameters, int count,
                        const Monitor *monitor, double *covariance);

/* For independent errors, allowing for the unknown start states. */
void uncertainty_assess(Arena *arena, const Flow *flow, const Estimate *estimate, const Monitor *monitor,
                        double *covariance);
