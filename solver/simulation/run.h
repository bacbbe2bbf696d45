/* One run of a simulation, from node to node. */
#pragma once

#include "simulation/ivp.h"
#include "simulation/request.h"

typedef struct {
    Trajectory trajectory; /* with no outputs */
    Signal *controls;      /* at each node */
    double cost;
    int steps_taken;
    IvpOutcome outcome;  /* of the last step */
    double work;         /* as a PointKernel's cost */
    const double *peaks; /* under error control, each state's largest magnitude, between the nodes too */
} SimulationRun;

typedef struct {
    double tolerance;
    double most_work;
} SimulationEffort;

/* Whether it takes steps of a fixed length, with no error control. */
bool simulation_has_fixed_steps(const SimulateRequest *request);

/* The request's scenario must be settled. A run that fails has its states up to there, and then NaN. */
bool simulation_run(Arena *arena, const SimulateRequest *request, SimulationEffort effort,
                    const Monitor *monitor, SimulationRun *run, Error *error);
