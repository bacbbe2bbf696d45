#include "network/network_single.h"

#include <math.h>
#include <stddef.h>

#define REAL float
enum { LARGEST_EXPONENT = 30 }; /* so that products of a few derivatives are not subnormal */

/* For exponents no larger than that, as 2^n exp(r). Inline, it takes half the time of a call to libmvec. */
ALWAYS_INLINE float exponential(float a) {
    enum { OFFSET = 127, MANTISSA_BITS = 23 }; /* of a float's exponent */
    const int biased = (int)(a * (float)M_LOG2E + (OFFSET + 0.5F));
    const float r = a - (float)(biased - OFFSET) * (float)M_LN2;
    const float series =
        1 + r * (1 + r * (1 / 2.F + r * (1 / 6.F + r * (1 / 24.F + r * (1 / 120.F + r * (1 / 720.F))))));
    return series * (union {
                        unsigned bits;
                        float value;
                    }){(unsigned)biased << MANTISSA_BITS}
                        .value;
}

#include "base/product_patches.h"
#include "network/activation_table.h"

typedef float Quad __attribute__((vector_size(4 * sizeof(float)), aligned(sizeof(float)), may_alias));

static void add_product(Strided a, int rows, int depth, const float *b, int width, float *c) {
    multiply_patches((PatchProduct){a.at, a.down, a.across, rows, depth, b, width, c, true});
}

static void multiply(float *a, const float *b, int count) {
    for (int k = 0; k < count; k += REALS)
        *(Reals *)(a + k) *= *(const Reals *)(b + k);
}

static void transpose_four(const float *a, ptrdiff_t lanes, float *result, ptrdiff_t width) {
    const Quad p = *(const Quad *)a, q = *(const Quad *)(a + lanes);
    const Quad r = *(const Quad *)(a + 2 * lanes), s = *(const Quad *)(a + 3 * lanes);
    const Quad low[] = {__builtin_shufflevector(p, q, 0, 4, 1, 5), __builtin_shufflevector(r, s, 0, 4, 1, 5)};
    const Quad high[] = {__builtin_shufflevector(p, q, 2, 6, 3, 7),
                         __builtin_shufflevector(r, s, 2, 6, 3, 7)};
    *(Quad *)result = __builtin_shufflevector(low[0], low[1], 0, 1, 4, 5);
    *(Quad *)(result + width) = __builtin_shufflevector(low[0], low[1], 2, 3, 6, 7);
    *(Quad *)(result + 2 * width) = __builtin_shufflevector(high[0], high[1], 0, 1, 4, 5);
    *(Quad *)(result + 3 * width) = __builtin_shufflevector(high[0], high[1], 2, 3, 6, 7);
}

static void transpose(const float *a, int rows, int lanes, float *result, int width) {
    ptrdiff_t i = 0;
    for (; i + 4 <= rows; i += 4)
        for (ptrdiff_t k = 0; k < lanes; k += 4)
            transpose_four(a + i * lanes + k, lanes, result + k * width + i, width);
    for (; i < rows; i++)
        for (ptrdiff_t k = 0; k < lanes; k++)
            result[k * width + i] = a[i * lanes + k];
}

const SingleKernels SIMD_NAME(single_kernels) = {REALS, add_product, activate, multiply, transpose};
