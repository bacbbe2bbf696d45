/* Runs the process again over all the intervals of a window at once, from other starts. Lane k takes the legs
 * that led to step k, so lane 0 and those past the latest step stand still. */
#pragma once

#include "estimate/window.h"

typedef struct {
    const Window *window;
    const Monitor *monitor; /* once it says to stop, the states are NaN */
    int lanes;
    Rows inputs;     /* of the process's maps. The caller sets the unknowns, and a run moves them */
    Rows transition; /* the states' derivatives in the first unknowns, by rows */

    Rows results, product;
    int *legs, *steps; /* per lane, how far it has come */
    double *moving;    /* per lane, 1 if it takes part in this round */
} Replay;

Replay replay_create(Arena *arena, const Window *window, int lanes, const Monitor *monitor);
/* Gives each lane the data of the sensors at its start. */
void replay_load_sensor_data(const Replay *replay, int lanes);
void replay_run(const Replay *replay, bool differentiate, int lanes);
