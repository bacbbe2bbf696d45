/* Lane by lane operations that GCC's vectors lack in C, for *.simd.c files. */
#pragma once

#include <stdint.h>

#include "base/simd.h"

/* What comparing two vectors gives: all ones in a lane where it holds. */
typedef int64_t LaneMask __attribute__((vector_size(sizeof(Vector))));

/* A vectorised loop over k. */
#define EACH_LANE(count) \
    VECTORIZE()          \
    for (int k = 0; k < (count); k++)

ALWAYS_INLINE Vector broadcast(double value) {
    return value - (Vector){0};
}

ALWAYS_INLINE Vector where(LaneMask mask, Vector yes, Vector no) {
    return (Vector)((mask & (LaneMask)yes) | (~mask & (LaneMask)no));
}

ALWAYS_INLINE Vector magnitude(Vector a) {
    return (Vector)((LaneMask)a & INT64_MAX);
}
