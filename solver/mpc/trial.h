/* What a controller learns about its problem from one plan, before its first step. */
#pragma once

#include "mpc/controller.h"

typedef struct {
    int substeps;
    double *start;   /* per state: the scenario's initial value, or else the system's guess */
    double *scales;  /* per state, then per output */
    double cost;     /* of a stage, on average; 0 if unknown */
    double *resting; /* per control: what the scenario says was applied, or else the nearest to 0 */
} TrialPlan;

/* The scenario is the spec's, settled. Fails only when cancelled. */
bool trial_run(Arena *arena, const ControllerSpec *spec, const Scenario *scenario, const Monitor *monitor,
               TrialPlan *trial, Error *error);
