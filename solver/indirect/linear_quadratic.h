/* Recognising a linear-quadratic problem from its equations. */
#pragma once

#include "model/scenario.h"

/* NULL if the dynamics are affine in the states and controls, the costs are quadratic in them, and nothing is
 * bounded. Their coefficients may be any functions of time. Otherwise, what stands in the way. */
const char *linear_quadratic_objection(Arena *arena, const Scenario *scenario);
