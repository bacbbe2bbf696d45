/* Making trajectories: their time grid, and what the sensors would read along them. */
#pragma once

#include "model/scenario.h"

/* Even times from 0 to `horizon`, and room for the states. */
Trajectory trajectory_create(Arena *arena, const System *system, int steps, double horizon);

/* Fills in a trajectory's `outputs` from its times and states, with a signal per control. */
void trajectory_add_outputs(Arena *arena, const Scenario *scenario, const Signal *controls,
                            Trajectory *trajectory);
