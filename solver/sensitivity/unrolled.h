/* A few iterations of extragradient, and back-propagation through them to the unknowns. The step sizes and
 * the point that they start from count as constants. */
#pragma once

#include "sensitivity/kkt_derivatives.h"
#include "solvers/descent_ascent.h"

typedef struct Unrolled Unrolled;

/* Iterates from the state's point, with its present step sizes. NULL where the functions are undefined. */
const Unrolled *unrolled_run(Arena *arena, PrimalDualState *state, int iterations);

/* From a loss's gradient in the variables at the end, to its gradient in the unknowns. The start states' part
 * of that means nothing. */
double *unrolled_pull_back(Arena *arena, const Unrolled *unrolled, const KktDerivatives *kkt,
                           const double *loss_gradient);
