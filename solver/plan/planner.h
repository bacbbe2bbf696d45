/* A plan on one grid: the search for it, and refining its integration and its limits until it passes the
 * check. */
#pragma once

#include "plan/result.h"

/* What a plan says of its grid. */
typedef struct {
    /* Set by the caller. If the hold loses over this fraction of the cost, the plan is only a draft for a
     * finer grid, and is not refined. If drafts are allowed at all, so is giving no plan for being
     * `nonlinear`. */
    double draft_above;
    bool was_nonlinear; /* on an earlier grid; then any stiff guess counts as that */

    bool nonlinear;       /* the guess is stiff, and far less so where its steps lead */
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
