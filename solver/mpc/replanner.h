/* Solving a controller's program again and again, each time from the best start that there is. */
#pragma once

#include "mpc/nominal.h"
#include "mpc/stored_plan.h"
#include "search/check.h"

typedef struct {
    NlpOptions solver;
    bool realtime, extrapolate;
} ReplannerOptions;

typedef struct {
    Shooting *shooting;
    const Map *qp_step; /* Gauss-Newton; NULL unless real-time */
    Stepper fine;       /* for the check, unless real-time */
    NlpOptions options;
    bool extrapolate;
    bool outdated;        /* set this when the scenario's bounds or targets change */
    double *least_scales; /* per state of the program */
    double usual_cost;    /* of a stage */
    double elastic_scale; /* in the solve under way */

    /* All below is laid out anew when the scenario gains or loses a bound or a target. */
    Arena *arena; /* its own, with room for a solve at the end */
    Program qp_program;
    Nlp *nlp, *qp_nlp;
    NlpPoint point;
    StoredPlan stored[2]; /* so that one implausible step cannot wipe out a good plan */
    int latest;
} Replanner;

typedef struct {
    PlanStatus status;
    char reason[400];
    bool cold;
    int iterations;
    const double *w; /* the plan to follow, as variables of the program; NULL if there is none */
} Replan;

void replanner_init(Replanner *replanner, Arena *arena, Shooting *shooting, const NominalPlan *nominal,
                    ReplannerOptions options);
void replanner_forget(Replanner *replanner);

/* Brings the program's bounds up to date with the shooting's scenario. The caller may then adjust them. */
void replanner_prepare(Replanner *replanner);
/* The shooting's data is in place, and its scenario has the start state. */
void replanner_solve(Replanner *replanner, double time, Replan *replan);
