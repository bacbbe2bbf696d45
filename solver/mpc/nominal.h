/* What a controller learns about its problem from one plan, before its first step. */
#pragma once

#include "planner/request.h"

typedef struct {
    IntegratorChoice integration;
    double *start;   /* per state: the scenario's initial value, or else the system's guess */
    double *motions; /* per state, its range of motion; 0 if the plan is at rest and the bounds do not say */
    double *scales;  /* per state, that or else an estimate; then per output, its range or 0 */
    double cost;     /* of a stage, on average; 0 if unknown */
    double *resting; /* per control: what the scenario says was applied, or else the nearest to 0 */
} NominalPlan;

/* The request's scenario is settled, but its signals may have any length. The substeps are to be enough for
 * errors of `step_error`. Fails only when cancelled. */
bool nominal_plan(Arena *arena, PlanRequest request, double step_error, const Monitor *monitor,
                  NominalPlan *nominal, Error *error);
