/* Solving a joined request, with a second look at any phase that has shrunk away.
 *
 * Such a phase's controls do nothing, so they may end up anywhere. It can then seem not worth any time
 * although with other controls it would be. So it is given a little time, in which they find their best
 * values. */
#pragma once

#include "plan/plan.h"

/* As plan_solve(), for a request with or without phases. */
bool phases_solve(Arena *arena, const PlanRequest *joined, const Monitor *monitor, Plan *plan, Error *error);
