/* The arithmetic of a network's passes in single precision. */
#pragma once

#include "base/simd.h"
#include "network/network.h"

/* Entry (i, k) is at[i * down + k * across]. */
typedef struct {
    const float *at;
    int down, across;
} Strided;

typedef struct {
    int floats; /* in a register */
    /* c += a b, where a is `rows` by `depth`. Rows of b and c are `width` long, a multiple of `floats`.
     * These matrices are too small for BLAS, which would spend a third of its time repacking them. */
    void (*add_product)(Strided a, int rows, int depth, const float *b, int width, float *c);
    /* As in activation.h. */
    void (*activate)(Activation activation, const float *a, float *value, float *slope, float *bend,
                     int count);
    /* a *= b */
    void (*multiply)(float *a, const float *b, int count);
    /* Writes `rows` rows of `lanes` as columns of a matrix whose rows are `width` long. */
    void (*transpose)(const float *a, int rows, int lanes, float *result, int width);
} SingleKernels;

SIMD_DECLARE(const SingleKernels, single_kernels);
