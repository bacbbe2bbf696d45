/* The grid of a plan with delayed controls. */
#pragma once

#include "planner/result.h"

/* A StartSolve. It chooses among grids of equal steps, on which delay lines are shortest. What a hold loses
 * shows only where the control arrives, so it is found from how the cost falls as the steps are halved. */
bool dead_time_choose_grid(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan);
