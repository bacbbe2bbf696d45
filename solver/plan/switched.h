/* Planning a system whose equations jump. Its switches are blended ever more tightly, each time from the last
 * plan, and the result is only approximate. */
#pragma once

#include "plan/starts.h"

/* As starts_solve(), which it is for a system without jumps. `rough` plans on the request's own grid. */
bool switched_solve(Arena *arena, const PlanRequest *request, StartSolve *rough, StartSolve *solve,
                    const Monitor *monitor, Plan *plan);

/* The request that takes the most memory on the way. */
PlanRequest switched_request(Arena *arena, const PlanRequest *request);

/* Only good enough for a guess. It leaves an iteration for the last plan. */
PlanRequest switched_roughened(Arena *arena, PlanRequest request);
/* A guess that outlasts the plan's memory. */
PlanSeries switched_keep_guess(Arena *arena, const System *system, Plan plan);
