/* The Newton step of the interior-point method, and its regularisation. */
#pragma once

#include "interior/state.h"

/* Whether the Hessian is convex on the constraints' tangent space, with this much damping. */
bool interior_factor(Interior *interior, double damping);
/* Factors with as much damping as convexity needs. False if none helps. */
bool interior_factor_convex(Interior *interior);
/* The step that removes `constraints`, into the barrier's and the multipliers' steps. */
StepMeasures interior_solve_step(Interior *interior, Centering centering, const double *constraints);
/* Adapts the proximal term and the dual regularisation to how the latest step went. */
void interior_adapt(Interior *interior);
