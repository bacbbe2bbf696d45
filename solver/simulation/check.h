/* Checks a run with fixed steps against one with error control. */
#pragma once

#include "simulation/run.h"

typedef enum {
    SIMULATION_OK, /* its error was controlled, or passed the check, or it is discrete and has none */
    SIMULATION_INACCURATE,
    SIMULATION_UNCHECKED, /* the check would have taken too long */
    SIMULATION_STATUS_COUNT
} SimulationStatus;

extern const char *const SIMULATION_STATUS_NAMES[SIMULATION_STATUS_COUNT];

typedef struct {
    SimulationStatus status;
    const char *reason; /* NULL if it is ok */
    double cost;        /* under error control; NAN if that run did not finish */
    double error;       /* the worst of any state at a node that both reached, relative to its size */
} SimulationCheck;

/* The request's scenario must be settled. */
SimulationCheck simulation_check(Arena *arena, const SimulateRequest *request, const SimulationRun *run,
                                 const Monitor *monitor);
