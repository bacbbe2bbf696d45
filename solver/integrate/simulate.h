/* Runs a system forwards under given controls. */
#pragma once

#include "base/footprint.h"
#include "integrate/stepper.h"
#include "model/scenario.h"

typedef struct {
    Scenario scenario; /* with no `steps`, a control given as a series sets them */
    Signal *controls;  /* per control; count 0 is an error. One with times of its own has its own hold too */
    Integrator integrator;
    Hold hold;
    int substeps; /* of a fixed-step integrator, in each piece between events; 0 for one */
    /* If given, this chooses the controls instead. It is called before each step with a value per symbol, the
     * controls being the last step's, and may change the states and the controls. */
    bool (*feedback)(void *context, int node, double *point, Error *error);
    /* If given, this is shown a value per symbol at every node and, unless the system is discrete, at many
     * moments within each step. The last node counts as a step. */
    void (*observe)(void *context, int step, const double *point);
    void *context;
} SimulateRequest;

typedef struct {
    Trajectory trajectory;
    double *controls; /* controls[i * control_points + k] */
    int control_points;
    double cost;
} Simulation;

/* Checks a request without running it. Errors' paths are the request's. */
bool simulate_validate(const SimulateRequest *request, Error *error);

/* The part of that which concerns the scenario alone; this also settles it. */
bool simulate_settle(Scenario *scenario, Error *error);

/* A run that does not stay finite is an error that says where, and the result has its states up to there.
 * Errors' paths are the request's. */
bool simulate(Arena *arena, const SimulateRequest *request, const Monitor *monitor, Simulation *result,
              Error *error);

/* Of a valid request. */
Footprint simulate_footprint(const SimulateRequest *request);
