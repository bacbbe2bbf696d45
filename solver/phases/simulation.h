/* A simulation with phases: from the request as it is stated to the one that is run, and back. */
#pragma once

#include "simulation/simulate.h"

/* Errors' paths are the request's. */
bool phases_simulate_request(Arena *arena, const SimulateRequest *stated, SimulateRequest *joined,
                             Error *error);

/* Puts its result in the terms of the stated request. Returns when each phase starts, and then the end. */
const double *phases_read_simulation(Arena *arena, const SimulateRequest *joined, Simulation *simulation);
