/* A plan with design parameters or tied starts: from the user's request to the one that is solved, and back.
 */
#pragma once

#include "planner/request.h"
#include "planner/result.h"

/* For a settled request. */
PlanRequest design_request(Arena *arena, const PlanRequest *request);

/* Puts a plan for that request in the terms of the original, and reads off its design parameters. */
void design_read_plan(Arena *arena, const PlanRequest *original, const PlanRequest *solved, Plan *plan);
