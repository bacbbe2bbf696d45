/* A plan on one grid: the search for it, and refining its integration and its limits until it passes the
 * check. */
#pragma once

#include "planner/attempt.h"

/* The request's scenario is settled. Without a verdict, none is worked out. False only when cancelled. */
bool planner_solve(Arena *arena, const PlanRequest *request, const Monitor *monitor, GridVerdict *verdict,
                   Plan *plan);
/* Allocates what that would at first, with a derivative's tiles as wide as those of so many steps. */
void planner_dry_run(Arena *arena, const PlanRequest *request, int steps);

/* The request's guess is part of a `solved` plan, on the same grid. Reads it out as a plan, with its cost
 * under that one's integration and check points, at which the `enforced` limits count. It has no status. */
void planner_price(Arena *arena, const PlanRequest *request, const Plan *solved, Names enforced,
                   const Monitor *monitor, Plan *plan);

/* A plan, for another to start from. It shares the plan's numbers. */
PlanSeries plan_as_guess(Arena *arena, const System *system, const Plan *plan);
