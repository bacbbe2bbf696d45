/* Takes the step that an active set has found, or as much of it as a merit function allows. The constraints'
 * curvature can spoil even an excellent step, so each trial gets second-order corrections. */
#pragma once

#include "solvers/active_set.h"

/* Whether the iterate's trial point, which has this cost and is `length` along the step, is good enough. */
typedef bool AcceptanceTest(const void *context, double length, double cost);

/* Moves the iterate if it can, and fits the damping to how that went. False once damping is of no use. */
bool arc_search(Iterate *iterate, ActiveSet *set, AcceptanceTest *accepts, const void *context);
