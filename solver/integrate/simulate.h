/* Runs a system forwards under given controls. */
#pragma once

#include "base/monitor.h"
#include "integrate/method.h"
#include "model/scenario.h"

typedef struct {
    Scenario scenario; /* with no `steps`, a control given per step sets them */
    Signal *controls;  /* per control; count 0 where the request gave none, which is an error */
    Integrator integrator;
    Hold hold;
    int substeps; /* of a fixed-step integrator; 0 for one */
} SimulateRequest;

typedef struct {
    Trajectory trajectory;
    double *controls; /* controls[i * steps + k] */
    double cost;
} Simulation;

/* Checks a request without running it. Errors' paths are the request's. */
bool simulate_validate(const SimulateRequest *request, Error *error);

/* A run that does not stay finite is an error that says where. Errors' paths are the request's. */
bool simulate(Arena *arena, const SimulateRequest *request, const Monitor *monitor, Simulation *result,
              Error *error);
