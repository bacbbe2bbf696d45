/* Matrix products C = S + A'B that are planned once and then run many times.
 *
 * The matrices are stored in full, by rows, with their zeros. C is cut into tiles that fit the registers, and
 * each tile lists the rows of A and B that can add to it. So dense factors run near the processor's peak, and
 * banded or triangular ones cost only what their patterns leave. */
#pragma once

#include "base/simd.h"
#include "sparse/index_set.h"

/* A row of A or B. Its length is rounded up to whole vectors. */
typedef struct {
    int offset;       /* of its start in the matrix */
    IndexSet columns; /* those that are not always zero; without words, all */
} FactorRow;

typedef struct {
    int first_row, end_row, columns; /* the part of C that is wanted */
    bool lower;                      /* only as far as the diagonal; some entries past it are written too */
    int depth;                       /* the rows of A, and of B */
    const FactorRow *a, *b;
} ProductShape;

typedef struct {
    int a, b;
} RowOffsets;

typedef struct {
    int row, rows, column, vectors, depth;
    const RowOffsets *sources;
} ProductTile;

typedef struct {
    LIST(ProductTile) tiles;
    double multiplications; /* in one run, those by zeros included */
} SparseProduct;

/* For choosing between products and arithmetic on rows of lanes. Rough costs in cycles, per lane, of a term
 * of that arithmetic; of a multiplication in a product; and of moving an entry between a row and a matrix.
 * Only their ratios matter, and near a tie either way will do. */
static const double ROW_TERM_COST = 0.35, MULTIPLICATION_COST = 0.08, MOVE_COST = 2;

SparseProduct product_plan(Arena *arena, ProductShape shape);

typedef struct {
    const double *a, *b;
    const double *start; /* S: NULL for zero. It may be the result. */
    double *result;
    ptrdiff_t width; /* between the rows of those two */
} ProductOperands;

void product_run(const SparseProduct *product, ProductOperands operands);

/* A width for rows of so many columns: an odd number of cache lines, so that the rows of a tile do not all
 * compete for the same few places in the cache. */
static inline int product_width(int columns) {
    return ((columns + 7) / 8 | 1) * 8;
}

/* So many rows of that width, one after the other from `offset`, and with no entries as yet. */
FactorRow *product_rows(Arena *arena, int offset, int count, int columns);

enum { TILE_VECTORS = 3 };

typedef struct {
    int vector_width, tile_rows;
    void (*run)(const SparseProduct *product, ProductOperands operands);
} ProductKernels;

SIMD_DECLARE(const ProductKernels, product_kernels);
