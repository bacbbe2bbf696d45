/* The best of several starts. Each is planned to the end, with its limits kept between the nodes, its
 * integration checked and its grid chosen, before it is compared: until then its cost may be too good to be
 * true. No start depends on another, so more of them are never worse. */
#pragma once

#include "planner/result.h"

/* Plans a settled request from its `start`. False only when cancelled. */
typedef bool StartSolve(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan);

/* Whether a later plan for the same request should take the place of the best so far. */
bool plan_beats(const Plan *plan, const Plan *best);

/* Plans a variant of the request behind `plan`, if that fits in memory, and adds its work. Returns whether
 * it was better, and has taken that plan's place. */
bool starts_try_another(Arena *arena, const PlanRequest *request, StartSolve *solve, const Monitor *monitor,
                        Plan *plan);

bool starts_solve(Arena *arena, const PlanRequest *request, StartSolve *solve, const Monitor *monitor,
                  Plan *plan);
