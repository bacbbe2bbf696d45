/* A plan with phases: from the request as it is stated to the one that is solved, and back. */
#pragma once

#include "planner/request.h"
#include "planner/result.h"

/* `guessed` is NULL, or per phase the duration that the request's guess has; NAN where it has none. Errors'
 * paths are the request's. */
bool phases_plan_request(Arena *arena, const PlanRequest *stated, const double *guessed, PlanRequest *joined,
                         Error *error);

/* Puts a plan for the joined request in the terms of the stated one. Returns when each phase starts, and then
 * the end. */
const double *phases_read_plan(Arena *arena, const PlanRequest *stated, const PlanRequest *joined,
                               Plan *plan);
