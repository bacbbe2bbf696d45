/* The element-wise parts of a network's passes. Counts are multiples of LANE_BLOCK. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/simd.h"
#include "network/network.h"

typedef struct {
    /* value = s(a), and as far as they are not NULL, derivative = s'(a) and second_derivative = s''(a). */
    void (*activate)(Activation activation, const double *a, double *value, double *derivative,
                     double *second_derivative, int count);
    /* result = a * b, which may be in place. */
    void (*multiply)(const double *a, const double *b, double *result, int count);
    /* row += bias */
    void (*shift)(double *row, double bias, int count);
    /* total += the sum, over `units` rows, of weight * a * b. Rows of weight are `lanes` apart; those of a
     * and b, `stride`. */
    void (*add_triple_products)(const double *weight, const double *a, const double *b, size_t stride,
                                int units, double *total, int lanes);
    /* Rows of a and b hold `parts` runs of `lanes`. For each lane k, the matrix at result + k * stride
     * becomes the sum over the parts of the outer product of a and b, or gains it if `add` is set. */
    void (*outer_products)(const double *a, int a_rows, const double *b, int b_rows, int parts, int lanes,
                           double *result, size_t stride, bool add);
} ActivationKernels;

SIMD_DECLARE(const ActivationKernels, activation_kernels);
