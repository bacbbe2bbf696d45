/* Running statistics of a series. Start from `Moments moments = {0};`. */
#pragma once

#include "base/numbers.h"

typedef struct {
    int count;
    double mean, squares; /* the sum of squared deviations from the mean, by Welford's update */
    double min, max;
} Moments;

/* Skips what is not finite. */
static inline void moments_add(Moments *moments, double value) {
    if (!isfinite(value))
        return;
    const double deviation = value - moments->mean;
    moments->min = moments->count ? lesser(moments->min, value) : value;
    moments->max = moments->count ? greater(moments->max, value) : value;
    moments->mean += deviation / ++moments->count;
    moments->squares += deviation * (value - moments->mean);
}

static inline Moments moments_of(const double *values, int count, int stride) {
    Moments moments = {0};
    for (int i = 0; i < count; i++)
        moments_add(&moments, values[(long)i * stride]);
    return moments;
}

/* A unit for the series: its standard deviation, or if it is constant its magnitude, or failing that 1. */
static inline double moments_spread(Moments moments) {
    const double deviation = sqrt(moments.squares / max_int(1, moments.count)), size = fabs(moments.mean);
    return deviation > 1e-9 * size ? deviation : size > 0 ? size : 1;
}

/* The width between two bounds, or if either is missing that of the series, or failing that its unit. */
static inline double moments_range(Moments moments, double min, double max) {
    return isfinite(max - min) && max > min ? max - min
                                            : greater(moments.max - moments.min, moments_spread(moments));
}
