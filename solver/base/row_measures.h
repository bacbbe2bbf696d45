/* The size of the numbers in a row. */
#pragma once

#include "base/numbers.h"
#include "base/simd.h"

static inline double row_largest(const double *values, int count) {
    double most = 0;
    VECTORIZE(reduction(max : most))
    for (int k = 0; k < count; k++)
        most = greater(fabs(values[k]), most);
    return most;
}

/* 0 unless it is finite. */
static inline double row_mean_magnitude(const double *values, int count) {
    double sum = 0;
    VECTORIZE(reduction(+ : sum))
    for (int k = 0; k < count; k++)
        sum += fabs(values[k]);
    return isfinite(sum) ? sum / count : 0;
}

/* The highest less the lowest; 0 unless that is finite. */
static inline double row_span(const double *values, int count) {
    double low = INFINITY, high = -INFINITY;
    VECTORIZE(reduction(min : low) reduction(max : high))
    for (int k = 0; k < count; k++) {
        low = lesser(values[k], low);
        high = greater(values[k], high);
    }
    return isfinite(high - low) ? high - low : 0;
}
