/* A plan on one grid: the search for it, and refining its integration and its limits until it passes the
 * check. */
#pragma once

#include "plan/result.h"

/* What a plan says of its grid. */
typedef struct {
    /* These two are set by the caller. If the hold loses over this fraction of the cost, the plan is only a
     * draft for a finer grid, and is not refined. If the guess takes more substeps than these to be stable,
     * and they are not 0, there is no plan at all. */
    double draft_above;
    int most_substeps;

    bool stiff;           /* there is none, for that reason */
    double *substeps;     /* per step: how many would pass the check, by its error */
    double *losses, loss; /* see resolution.h: per step, and in all; 0 if it was not solved */
    double cost_size;     /* what fractions of the cost refer to */
    bool draft;
    double coarseness;      /* above 1 if it failed in a way that so many times the steps might mend */
    int earlier_iterations; /* set this: those on other grids, which a reason counts too */
} GridVerdict;

/* The request's scenario is settled. Without a verdict, none is worked out. False only when cancelled. */
bool planner_solve(Arena *arena, const PlanRequest *request, const Monitor *monitor, GridVerdict *verdict,
                   Plan *plan);
/* Allocates what that would at first, with a derivative's tiles as wide as those of so many steps. */
void planner_dry_run(Arena *arena, const PlanRequest *request, int steps);
