/* How long a controller's controls have had their values, from what was applied. */
#pragma once

#include "delay/history.h"
#include "integer/values.h"

typedef struct {
    const System *system;
    bool *known;   /* per control, whether the history's first entry was applied, or is only assumed */
    double *since; /* per control, as last found; a history may not reach back that far */
    Held *held;    /* per control */
} Dwell;

Dwell dwell_create(Arena *arena, const Scenario *scenario);

/* Sets `held`, for a plan that starts at `start`. */
void dwell_update(const Dwell *dwell, const History *history, double start);

/* The value for a control to take now: the nearest to `wanted` that the bounds and then the dwell time allow.
 */
double dwell_choose(const Dwell *dwell, int control, Interval bounds, double wanted);
