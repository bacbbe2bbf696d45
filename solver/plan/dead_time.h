/* What dead times change about a plan as a whole. Both of these are a StartSolve. */
#pragma once

#include "planner/result.h"

/* Chooses among grids of equal steps, on which delay lines are shortest. What a hold loses shows only where
 * the control arrives, so it is found from how the cost falls as the steps are halved. */
bool dead_time_choose_grid(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan);

/* Plans on the request's grid, and completes the derivatives in what is delayed, and in the dead times. */
bool dead_time_differentiate(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan);
