/* Sparse LU factorisation of matrices whose entries are small square blocks, a Vector of matrices at a time.
 * Only *.simd.c files can call it.
 *
 * A matrix has a block per entry of the Elimination, each row by row. The rows of a right side are in the
 * order of the pivots, `size` to each. A singular pivot leaves infinities in its own lane. */
#pragma once

#include <stdbool.h>

#include "base/simd.h"
#include "sparse/elimination.h"

enum {
    MOST_BLOCK_SIZE = 3,
    PANEL = 4, /* right sides that are solved together: their totals then fill most of AVX2's registers */
};

typedef struct {
    const Elimination *pattern;
    int size; /* of a block */
    Vector *blocks;
} BlockMatrix;

/* A loop over a block or a panel, whose length is known at compile time. */
#define EACH(i, count)    \
    PRAGMA(GCC unroll 12) \
    for (int(i) = 0; (i) < (count); (i)++)

/* Calls a function with the block size as a constant, its first argument. */
#define WITH_BLOCK_SIZE(size, function, ...)  \
    ((size) == 3   ? function(3, __VA_ARGS__) \
     : (size) == 2 ? function(2, __VA_ARGS__) \
                   : function(1, __VA_ARGS__))

/* In place. `scratch` has an int per pivot. */
void SIMD_NAME(block_lu_factor)(BlockMatrix matrix, int *scratch);

/* These take the factors, and overwrite the right side. A panel has PANEL of those, side by side. */
void SIMD_NAME(block_lu_solve)(BlockMatrix factors, Vector *x);
void SIMD_NAME(block_lu_solve_panel)(BlockMatrix factors, Vector *x);
void SIMD_NAME(block_lu_solve_transposed)(BlockMatrix factors, Vector *x);
