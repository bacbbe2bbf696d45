/* Matrix products whose left factor is mostly small. BLAS would spend much of their time on repacking, and
 * threads would queue for its buffers. */
#pragma once

#include <stdbool.h>

#include "base/simd.h"

/* c = a b, or with `add`, c += a b. All are stored by rows, with no gaps: c is `rows` by `width`, b is
 * `depth` by `width`, and a is `rows` by `depth`, or if `transposed`, the other way round. */
typedef struct {
    int rows, depth, width;
    const double *a, *b;
    double *c;
    bool transposed, add;
} SmallProduct;

typedef void SmallProductKernel(const SmallProduct *product);
SIMD_DECLARE(SmallProductKernel, small_product);

static inline void small_product(SmallProduct product) {
    SIMD_SELECT(small_product)(&product);
}
