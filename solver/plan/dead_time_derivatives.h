/* The derivatives of a plan with dead times. */
#pragma once

#include "planner/result.h"

/* A StartSolve. It plans on the request's grid, and completes the derivatives in what is delayed, and in the
 * dead times. */
bool dead_time_differentiate(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan);
