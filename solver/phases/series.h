/* Series as requests and results have them, against those on a joined scenario's grid. That has a step for
 * every junction, and they have one only where something jumps. */
#pragma once

#include "model/scenario.h"

typedef struct {
    const Scenario *scenario; /* joined */
    Hold hold;                /* of the controls */
} PhasedGrid;

/* Puts a series with a value per step, or per point of its own hold, on the grid. It may leave out the
 * junctions that are shown too. The error's path is its name. */
bool phases_spread(Arena *arena, PhasedGrid grid, Hold own, const char *name, Signal *signal, Error *error);
/* The same for all of a scenario's own. */
bool phases_spread_scenario(Arena *arena, Scenario *scenario, Hold hold, Error *error);
/* The same for a loss's gradient in a state or a control, as a plan shows it. */
bool phases_spread_gradient(Arena *arena, PhasedGrid grid, bool of_control, const char *name, Signal *signal,
                            Error *error);

/* The reverse, in place, for so many series one after another. Those of the nodes have a linear hold. Returns
 * their new length. */
int phases_gather(PhasedGrid grid, Hold own, double *values, int count);

/* A trajectory's, in real time. Returns when each phase starts, and then the end. */
const double *phases_gather_trajectory(Arena *arena, PhasedGrid grid, Trajectory *trajectory);
