/* Plans the optimal controls for a scenario, and checks the plan. */
#pragma once

#include "base/footprint.h"
#include "planner/result.h"

/* Of a valid request's first solve. Later and more patient ones are left out of a plan if they do not fit. */
Footprint plan_footprint(const PlanRequest *request);
/* Its dry run at full length, for that of a larger piece of work. */
void plan_dry_run(Arena *arena, const PlanRequest *request);

/* False only for a wrong request, or when cancelled. A plan that failed is a result, with its reason. */
bool plan_solve(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan, Error *error);
