/* The product of small matrices, for a *.simd.c file that has defined REAL as a type. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/simd.h"

typedef REAL Reals
    __attribute__((vector_size(SIMD_WIDTH * sizeof(double)), aligned(sizeof(REAL)), may_alias));

/* A patch of c stays in 12 of the 16 registers. One that is a single register wide is taller, since the
 * multipliers need eight sums to keep busy. */
enum { REALS = sizeof(Reals) / sizeof(REAL), PATCH_ROWS = 6, PATCH_VECTORS = 2, NARROW_ROWS = 8 };

/* c = a b, or with `add`, c += a b. Entry (i, k) of a is a[i * down + k * across]. */
typedef struct {
    const REAL *a;
    ptrdiff_t down, across;
    int rows, depth;
    const REAL *b;
    ptrdiff_t width; /* of the rows of b and c */
    REAL *c;
    bool add;
} PatchProduct;

ALWAYS_INLINE void multiply_patch(PatchProduct p, int rows, int vectors, int column) {
    Reals sums[NARROW_ROWS][PATCH_VECTORS];
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[i][v] = p.add ? ((const Reals *)(p.c + i * p.width + column))[v] : (Reals){0};
    }
    for (int k = 0; k < p.depth; k++, p.a += p.across, p.b += p.width) {
        UNROLLED
        for (int i = 0; i < rows; i++) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[i][v] += p.a[i * p.down] * ((const Reals *)(p.b + column))[v];
        }
    }
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            ((Reals *)(p.c + i * p.width + column))[v] = sums[i][v];
    }
}

/* For what is left over of a width that is no multiple of a register. */
ALWAYS_INLINE void multiply_column(PatchProduct p, int rows, int column) {
    REAL sums[NARROW_ROWS];
    UNROLLED
    for (int i = 0; i < rows; i++)
        sums[i] = p.add ? p.c[i * p.width + column] : 0;
    for (int k = 0; k < p.depth; k++, p.a += p.across, p.b += p.width) {
        UNROLLED
        for (int i = 0; i < rows; i++)
            sums[i] += p.a[i * p.down] * p.b[column];
    }
    UNROLLED
    for (int i = 0; i < rows; i++)
        p.c[i * p.width + column] = sums[i];
}

/* Takes `height` rows at a time off the product, for as long as it has so many. */
ALWAYS_INLINE PatchProduct multiply_bands(PatchProduct p, int height) {
    for (; p.rows >= height; p.rows -= height, p.a += height * p.down, p.c += height * p.width) {
        int column = 0;
        for (; height <= PATCH_ROWS && column + PATCH_VECTORS * REALS <= p.width;
             column += PATCH_VECTORS * REALS)
            multiply_patch(p, height, PATCH_VECTORS, column);
        if (column + REALS <= p.width) {
            multiply_patch(p, height, 1, column);
            column += REALS;
        }
        for (; column < p.width; column++)
            multiply_column(p, height, column);
    }
    return p;
}

ALWAYS_INLINE void multiply_patches(PatchProduct p) {
    if (p.width < PATCH_VECTORS * REALS)
        p = multiply_bands(p, NARROW_ROWS);
    multiply_bands(multiply_bands(multiply_bands(multiply_bands(p, PATCH_ROWS), 4), 2), 1);
}
