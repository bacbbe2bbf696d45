/* A plan's integrator and substeps: stable at the guess, and then fine enough to pass the check. */
#pragma once

#include "planner/attempt.h"

/* With an integration this far out, a failure may be the integration's fault. */
static const double MISLEADING_ERROR = 1e-3;

/* Makes the integration stable at the guess. Returns the stiffness there, if that matters. */
double integration_choose(Planner *planner);

/* Whether a guess of that stiffness is far less stiff where its steps lead. */
bool integration_is_nonlinear(const Planner *planner, double stiffness);

/* Searches and checks, and again with other integration if that is to blame for a failure. */
void integration_find_optimum(Planner *planner);

/* Solves again more finely if the check asks for that. `order` is that seen so far, at which the error falls.
 */
bool integration_refine(Planner *planner, double *order);
