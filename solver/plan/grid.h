/* Choosing a plan's grid: the default's equal steps if they will do, and else steps that share the loss
 * evenly. */
#pragma once

#include "planner/result.h"

/* As planner_solve(), starting from the request's grid. */
bool grid_solve(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan);
