/* From an attempt to its plan, with the status and the reason. */
#pragma once

#include "planner/attempt.h"

PlanStatus outcome_status(const Planner *planner);

const char *outcome_reason(const Planner *planner, PlanStatus status);

void outcome_read(const Planner *planner, Plan *plan);

/* How many times the steps might mend a failure. A limit that no points can keep is missed by about a step's
 * length; for the rest, one can only try. */
double outcome_coarseness(const Planner *planner, PlanStatus status);
