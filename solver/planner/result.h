/* What a plan is. */
#pragma once

#include "planner/derivatives.h"
#include "search/check_points.h"

/* Numbers in a failed plan may be infinite or NaN. */
typedef struct {
    PlanStatus status;
    const char *reason;          /* why the plan is not optimal, in words; NULL if it is, or is approximate */
    LIST(const char *) warnings; /* of what is right, but may surprise */
    double cost, horizon;
    double lower_bound;           /* if controls take only a few values, the relaxed optimum; else NAN */
    double penalty;               /* the part of the cost that pays for breaking soft limits */
    const char **limited_by_data; /* the states and controls that a model's range held back */
    int limited_count;
    Trajectory trajectory;
    double *parameters; /* per design parameter; NAN for one that the request made a series */
    double *controls;   /* controls[i * control_points + k] */
    int control_points;
    double *costates; /* laid out as the states; NULL unless they were asked for, and the plan was solved */
    PlanLaw law;
    PlanDerivatives derivatives;
    PlanCheck check;
    CheckPoints points;    /* where limits were enforced between the nodes */
    Solver solver;         /* the one whose answer this is: SOLVER_AUTO only for an indirect method */
    Integrator integrator; /* the one used, unless the method is collocation */
    int substeps, iterations;
    double solve_ms;
} Plan;
