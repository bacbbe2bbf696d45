/* What a plan's method finds besides the plan: a regulator's gains, or a policy, which is a stored document.
 */
#pragma once

#include "api/task.h"
#include "plan/plan.h"

/* Reads the member "box". */
bool read_box(Reading request, PlanRequest *plan);
/* Adds the gains to a plan's result, or makes its policy the document that the job stores. */
bool write_law(Outcome *outcome, const System *system, const Plan *plan, Error *error);
