/* The levels of noise in a model, as one array of numbers that are not negative. */
#pragma once

#include "fit/flow.h"

typedef enum { NOISE_WHITE, NOISE_PROCESS, NOISE_COLOURED, NOISE_BOTH, NOISE_KINDS } NoiseKind; /* as bits */

typedef struct {
    double *all;
    double *white;       /* per channel: the variance of its white noise, in squared spreads; */
    double *coloured;    /* that of its noise whose correlation falls exponentially, */
    double *colour_time; /* and that fall's time constant */
    double *process;     /* per state: the variance that it gains in unit time */
    int count;
} Levels;

static inline Levels levels_create(Arena *arena, const Flow *flow) {
    const size_t channels = (size_t)flow->records->channel_count, count = 3 * channels + flow->states;
    double *all = NEW(arena, double, count);
    return (Levels){all, all, all + channels, all + 2 * channels, all + 3 * channels, (int)count};
}
