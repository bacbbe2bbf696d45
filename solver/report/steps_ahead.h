/* The error of a model's forecasts, by how many rows ahead they look. */
#pragma once

#include "noise/noise_fit.h"

enum { MOST_HORIZONS = 9 }; /* 1, 2, 4, ... 256 rows */

typedef struct {
    int count;
    /* Per channel, then MOST_HORIZONS for each; NAN where nothing was compared. */
    double *rmse;
    double *standstill; /* the same for the forecast that nothing changes */
} StepsAhead;

/* The forecasts start from the noise fit's path. There are none if the monitor says to stop. */
StepsAhead steps_ahead_measure(Arena *arena, const Flow *flow, const Estimate *estimate,
                               const NoiseFit *noise, const Monitor *monitor);
