/* Runs a system forwards under given controls. */
#pragma once

#include "base/footprint.h"
#include "simulation/check.h"

typedef struct {
    Trajectory trajectory;
    double *controls; /* controls[i * control_points + k] */
    int control_points;
    double cost;
    bool fixed_steps;
    SimulationCheck check; /* of those; else only its status is set */
} Simulation;

/* Checks a request without running it. Errors' paths are the request's. */
bool simulate_validate(const SimulateRequest *request, Error *error);

/* The part of that which concerns the scenario alone; this also settles it. */
bool simulate_settle(Scenario *scenario, Error *error);

/* Of a settled request; simulate() does this itself. */
void simulate_fill_delays(Arena *arena, SimulateRequest *request);

/* A run that does not stay finite is an error that says where, and the result has its states up to there.
 * Errors' paths are the request's. */
bool simulate(Arena *arena, const SimulateRequest *request, const Monitor *monitor, Simulation *result,
              Error *error);

/* Of a valid request. */
Footprint simulate_footprint(const SimulateRequest *request);
