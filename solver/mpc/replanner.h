/* Solving a controller's program again and again, each time from the best start that there is. */
#pragma once

#include "mpc/memory.h"
#include "mpc/trial.h"
#include "search/check.h"

typedef struct {
    Shooting *shooting;
    const Map *quick_step; /* Gauss-Newton; NULL unless real-time */
    Adaptive *adaptive;
    NlpOptions options;
    double *least_scales; /* per state of the program */
    double usual_cost;    /* of a stage */
    double elastic_scale; /* in the solve under way */

    /* All below is laid out anew when the scenario gains or loses a bound or a target. */
    Arena *arena; /* its own, with room for a solve at the end */
    Program quick_program;
    Nlp *nlp, *quick_nlp;
    NlpPoint point;
    Memory memories[2]; /* so that one wild step cannot wipe out a good plan */
    int latest;
} Replanner;

typedef struct {
    PlanStatus status;
    char reason[400];
    bool cold;
    int iterations;
    const double *w; /* the plan to follow, as variables of the program; NULL if there is none */
} Replan;

void replanner_init(Replanner *replanner, Arena *arena, Shooting *shooting, const TrialPlan *trial,
                    bool realtime, NlpOptions options);
void replanner_forget(Replanner *replanner);

/* Brings the program's bounds up to date with the shooting's scenario. The caller may then adjust them. */
void replanner_prepare(Replanner *replanner);
/* The shooting's data is in place, and its scenario has the start state. */
void replanner_solve(Replanner *replanner, double time, Replan *replan);
