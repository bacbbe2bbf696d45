/* The inside of the normal equations, for the files that gather and solve them.
 *
 * With G the shared unknowns' part of J'J, D a block's, and C their coupling, the shared unknowns are solved
 * for with G - sum of C' inverse(D) C. Symmetric matrices keep their lower triangle, by rows. */
#pragma once

#include "base/blas.h"
#include "base/parallel.h"
#include "base/rows.h"
#include "optimize/block_structure.h"

/* Rows are multiplied out this many at a time, while they are still in the cache. */
enum { CHUNK = 256 };

struct NormalPart {
    const struct NormalEquations *normal;
    int first_block, end_block, first, end; /* the last two are rows */
    int added, gathered; /* one past the last row so far, and the last that is in the sums */
    int block;           /* that of the first row not yet gathered */
    /* Its terms of G and of a product with J', in the shared unknowns. Once they are summed, `gram` is free
     * to take its terms of the Schur complement. */
    double *gram, *product;
    double *chunk;                    /* of J, unless that is kept; or of inverse(Cholesky factor of D) C */
    float *single_rows, *single_gram; /* a chunk, and its product, in single precision */
    double *carried;                  /* what elimination leaves of a block's tied rows, for the next block */
};

struct NormalEquations {
    BlockStructure structure;
    int width; /* of a row of J */
    bool single;
    struct NormalPart *parts[MOST_THREADS];
    int part_count, filling;
    double *rows; /* all of J, or NULL if it is not kept */
    double *residuals, *gradient;
    double *gram;   /* G */
    double *strips; /* [C D] of each block */
    double *factor; /* in the first part's `gram` */
    double *block_factors;
    double *scratch; /* one per unknown of the blocks */
};

static inline int local_count(const struct NormalEquations *normal) {
    return normal->structure.blocks * normal->structure.block_size;
}

static inline double *strip_of(const struct NormalEquations *normal, int block) {
    return normal->strips + (size_t)block * normal->structure.block_size * normal->width;
}

/* y += factor * A x, or with A transposed. */
static inline void add_product(enum CBLAS_TRANSPOSE transpose, int rows, int columns, double factor,
                               const double *a, int stride, const double *x, double *y) {
    if (rows > 0 && columns > 0)
        WITH_BLAS_BUFFER(
            cblas_dgemv(CblasRowMajor, transpose, rows, columns, factor, a, stride, x, 1, 1, y, 1));
}

/* sum += factor * A'A */
static inline void add_gram(int rows, int columns, double factor, const double *a, int stride, double *sum) {
    if (rows > 0 && columns > 0)
        WITH_BLAS_BUFFER(cblas_dsyrk(CblasRowMajor, CblasLower, CblasTrans, columns, rows, factor, a, stride,
                                     1, sum, columns));
}

static inline void clear_triangle(double *matrix, size_t size) {
    for (size_t i = 0; i < size; i++)
        row_clear(matrix + i * size, i + 1);
}

static inline void sum_grams(const struct NormalEquations *normal, double *sum) {
    const size_t shared = (size_t)normal->structure.shared;
    for (size_t i = 0; i < shared; i++) {
        memmove(sum + i * shared, normal->parts[0]->gram + i * shared, (i + 1) * sizeof *sum);
        for (int p = 1; p < normal->part_count; p++)
            cblas_daxpy((int)i + 1, 1, normal->parts[p]->gram + i * shared, 1, sum + i * shared, 1);
    }
}
