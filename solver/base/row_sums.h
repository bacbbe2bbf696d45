/* Sums over rows too short to be worth a call of BLAS. */
#pragma once

#include <stddef.h>

#include "base/simd.h"

static inline double row_dot(const double *a, const double *b, size_t count) {
    double sum = 0;
    VECTORIZE(reduction(+ : sum))
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* to += factor * from */
static inline void row_add_scaled(double *to, double factor, const double *from, size_t count) {
    VECTORIZE()
    for (size_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}
