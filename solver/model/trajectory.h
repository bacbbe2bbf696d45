/* Making trajectories: their time grid, and what the sensors would read along them. */
#pragma once

#include "model/scenario.h"

/* The scenario's grid over `horizon`, and room for the states. */
Trajectory trajectory_create(Arena *arena, const Scenario *scenario, double horizon);

/* Computes outputs along trajectories, without allocating. It reads the scenario's signals each time. */
typedef struct Readout Readout;

/* Also makes room in the trajectory for its outputs. Later ones may have fewer nodes. Outputs are NaN
 * once the monitor says to stop. */
Readout *readout_create(Arena *arena, const Scenario *scenario, const Monitor *monitor,
                        Trajectory *trajectory);
/* Fills in a trajectory's `outputs` from its times and states, with a signal per control. `offsets` is NULL,
 * or per control what is added to it wherever it acts, or NAN. */
void readout_run(const Readout *readout, const Signal *controls, const double *offsets,
                 const Trajectory *trajectory);

/* Both at once. */
void trajectory_add_outputs(Arena *arena, const Scenario *scenario, const Signal *controls,
                            const Monitor *monitor, Trajectory *trajectory);

/* What the move penalties come to, for a series of each control at the hold's points. */
double trajectory_move_cost(const Scenario *scenario, Hold hold, const double *controls);

/* How many numbers a node has: its time, states, outputs and controls. */
static inline double trajectory_width(const System *system) {
    return 1 + system->first_setting + system->spec.output_count;
}
