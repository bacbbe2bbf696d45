/* Plans the optimal controls for a scenario, and checks the plan. */
#pragma once

#include <stdint.h>

#include "base/footprint.h"
#include "plan/derivatives.h"
#include "search/check.h"

/* Numbers in a failed plan may be infinite or NaN. */
typedef struct {
    PlanStatus status;
    const char *reason; /* why the plan is not optimal, in words; NULL if it is, or is approximate */
    double cost, horizon;
    double penalty;               /* the part of the cost that pays for breaking soft limits */
    const char **limited_by_data; /* the states and controls that a model's range held back */
    int limited_count;
    Trajectory trajectory;
    double *controls; /* controls[i * control_points + k] */
    int control_points;
    double *costates; /* laid out as the states; NULL unless they were asked for, and the plan was solved */
    PlanLaw law;
    PlanDerivatives derivatives;
    PlanCheck check;
    Solver solver; /* the one whose answer this is: SOLVER_AUTO only for an indirect method */
    int substeps, iterations;
    double solve_ms;
} Plan;

/* Of a valid request's first solve. Later and more patient ones are left out of a plan if they do not fit. */
Footprint plan_footprint(const PlanRequest *request);
/* Its dry run at full length, for that of a larger piece of work. */
void plan_dry_run(Arena *arena, const PlanRequest *request);

/* False only for a wrong request, or when cancelled. A plan that failed is a result, with its reason. */
bool plan_solve(Arena *arena, const PlanRequest *request, const Monitor *monitor, Plan *plan, Error *error);
