/* The lag at which an item of the forcing best explains a measurement, whatever the system's equations. */
#pragma once

#include "data/records.h"

typedef struct {
    int source, channel;
    int span; /* rows over which a change is measured: few to place the lag, and more to see it through noise
               */
    int lags; /* that are tried, from 0 */
} LagQuery;

/* In rows. Each change of the channel is regressed on its last two values, and on the mean of the source at
 * each lag in turn; the lag that leaves the least error wins. It keeps no memory. */
int likely_lag(Arena *arena, const Records *records, LagQuery query);
