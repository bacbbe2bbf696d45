/* Finding the values of a series that leap away from their neighbours, which then go on as before. */
#pragma once

#include "data/records.h"

/* A value per row of some records, NAN where there is none. */
typedef struct {
    const double *values;
    int stride;
    double wraps; /* see Variable */
    double least; /* no lower spike counts */
} RowSeries;

RowSeries spikes_channel(Arena *arena, const Records *records, int channel);
RowSeries spikes_forcing(Arena *arena, const Records *records, int index);

/* Clears the heights of those spikes that do not lie far outside all other values. */
void spikes_keep_far(const Records *records, RowSeries series, double *heights);

/* A trajectory's first and last values have neighbours on one side only. They may be spikes if they lie far
 * outside all others, as a logger's codes do; or also if they leap far more than any others. */
typedef enum { ENDS_NEVER, ENDS_FAR_OUTSIDE, ENDS_THAT_LEAP } SpikeEnds;

/* Per row: how far its value lies beyond its neighbours if it is part of a spike, and else 0. NULL if none
 * is. */
double *spikes_find(Arena *arena, const Records *records, RowSeries series, SpikeEnds ends);
