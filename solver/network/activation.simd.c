#include "network/activation.h"

#include <math.h>

#include "base/rows.h"

#define REAL double
enum { LARGEST_EXPONENT = 700 }; /* exp() overflows above 709 */

/* For exponents no larger than that, as 2^n exp(r), to about one rounding. Inline, it spares the loops a call
 * to libmvec, round which they would have to save their registers. */
ALWAYS_INLINE double exponential(double a) {
    enum { OFFSET = 1023, MANTISSA_BITS = 52 }; /* of a double's exponent */
    const double rounder = 0x1.8p52 + OFFSET;   /* adding it leaves n + OFFSET in the lowest bits */
    const double ln2_high = 0x1.62e42feep-1, ln2_low = 0x1.a39ef35793c76p-33;
    union {
        double value;
        uint64_t bits;
    } power = {a * M_LOG2E + rounder};
    const double n = power.value - rounder, r = a - n * ln2_high - n * ln2_low, s = r * r;
    const double even =
        1 / 2. +
        s * (1 / 24. + s * (1 / 720. + s * (1 / 40320. + s * (1 / 3628800. + s * (1 / 479001600.)))));
    const double odd = 1 / 6. + s * (1 / 120. + s * (1 / 5040. + s * (1 / 362880. + s * (1 / 39916800.))));
    power.bits <<= MANTISSA_BITS;
    return (1 + (r + s * (even + r * odd))) * power.value;
}

#include "network/activation_table.h"

static void multiply(const double *a, const double *b, double *result, int count) {
    for (int k = 0; k < count; k += SIMD_WIDTH)
        *(Vector *)(result + k) = *(const Vector *)(a + k) * *(const Vector *)(b + k);
}

static void shift(double *row, double bias, int count) {
    for (int k = 0; k < count; k += SIMD_WIDTH)
        *(Vector *)(row + k) += bias;
}

static void add_triple_products(const double *weight, const double *a, const double *b, size_t stride,
                                int units, double *total, int lanes) {
    enum { VECTORS = LANE_BLOCK / SIMD_WIDTH };
    for (int k = 0; k < lanes; k += LANE_BLOCK) {
        Vector sum[VECTORS] = {0};
        for (size_t unit = 0; unit < (size_t)units; unit++) {
            const Vector *w = (const Vector *)(weight + unit * (size_t)lanes + k);
            const Vector *x = (const Vector *)(a + unit * stride + k),
                         *y = (const Vector *)(b + unit * stride + k);
            PRAGMA(GCC unroll 4)
            for (int v = 0; v < VECTORS; v++)
                sum[v] += w[v] * x[v] * y[v];
        }
        for (int v = 0; v < VECTORS; v++)
            ((Vector *)(total + k))[v] += sum[v];
    }
}

ALWAYS_INLINE void sum_outer_products(const double *a, int a_rows, const double *b, int b_rows, int parts,
                                      int lanes, double *result, size_t stride, bool add) {
    const size_t length = (size_t)parts * (size_t)lanes;
    for (size_t k = 0; k < (size_t)lanes; k += SIMD_WIDTH) {
        double *entry = result + k * stride;
        for (const double *x = a + k; x < a + a_rows * length; x += length)
            for (const double *y = b + k; y < b + b_rows * length; y += length, entry++) {
                Vector sum = {0};
                UNROLLED
                for (size_t part = 0; part < (size_t)parts; part++)
                    sum += *(const Vector *)(x + part * lanes) * *(const Vector *)(y + part * lanes);
                PRAGMA(GCC unroll 8)
                for (size_t v = 0; v < SIMD_WIDTH; v++)
                    entry[v * stride] = add ? entry[v * stride] + sum[v] : sum[v];
            }
    }
}

static void outer_products(const double *a, int a_rows, const double *b, int b_rows, int parts, int lanes,
                           double *result, size_t stride, bool add) {
    if (parts == 4 && !add) /* the stages of RK4, unrolled */
        sum_outer_products(a, a_rows, b, b_rows, 4, lanes, result, stride, false);
    else if (parts == 8) /* with their tangents */
        sum_outer_products(a, a_rows, b, b_rows, 8, lanes, result, stride, add);
    else
        sum_outer_products(a, a_rows, b, b_rows, parts, lanes, result, stride, add);
}

const ActivationKernels SIMD_NAME(activation_kernels) = {activate, multiply, shift, add_triple_products,
                                                         outer_products};
