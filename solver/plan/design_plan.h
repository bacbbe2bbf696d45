/* A plan with design parameters or tied starts: from the user's request to the one that is solved, and back.
 */
#pragma once

#include "plan/starts.h"

/* For a settled request. */
PlanRequest design_request(Arena *arena, const PlanRequest *request);

/* Puts a plan for that request in the terms of the original, and reads off its design parameters. */
void design_read_plan(Arena *arena, const PlanRequest *original, const PlanRequest *solved, Plan *plan);

/* Nothing tells the size of a parameter that has no guess and lacks a bound. So where `solve` finds no plan,
 * this starts it again with such parameters at larger sizes. False only when cancelled. */
bool design_try_sizes(Arena *arena, const PlanRequest *request, StartSolve *solve, const Monitor *monitor,
                      Plan *plan);
