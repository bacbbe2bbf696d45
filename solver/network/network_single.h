/* A network's forward and backward passes again, in single precision, for the gradient of a minibatch.
 *
 * This twin of network_gradient.h exists for speed alone. It keeps the forward pass instead of repeating it,
 * sums over the lanes in a matrix product, and has twice the numbers in a register. Pulling an RK4 step back
 * took a sixth to an eighth of the CPU time, with hidden layers of 16 to 64 units. Its rounding is far finer
 * than a minibatch's noise. */
#pragma once

#include "base/rows.h"
#include "base/simd.h"
#include "network/network.h"

/* The WeightRules for WEIGHTS_SUMMED. The owner is a Network. */
void *single_open(Arena *arena, const void *owner, int slots, int lanes);
void single_reset(void *context);
void single_forward(void *context, int slot, Rows inputs, Rows outputs);
void single_backward(void *context, int slot, Rows output_adjoints, Rows input_adjoints);
void single_sum(const void *context, double *gradient);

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
    void (*activate)(Activation activation, const float *a, float *value, float *derivative,
                     float *second_derivative, int count);
    /* a *= b */
    void (*multiply)(float *a, const float *b, int count);
    /* Writes `rows` rows of `lanes` as columns of a matrix whose rows are `width` long. */
    void (*transpose)(const float *a, int rows, int lanes, float *result, int width);
} SingleKernels;

SIMD_DECLARE(const SingleKernels, single_kernels);
