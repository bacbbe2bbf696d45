/* Small dense matrices, by rows, on LAPACK. Results and scratch come from the arena. */
#pragma once

#include <complex.h>

#include "base/arena.h"

typedef struct {
    int rows, columns;
    double *at;
} DenseMatrix;

static inline DenseMatrix matrix_create(Arena *arena, int rows, int columns) {
    return (DenseMatrix){rows, columns, NEW(arena, double, ((size_t)rows * columns))};
}

static inline double *matrix_row(DenseMatrix matrix, int row) {
    return matrix.at + (size_t)row * matrix.columns;
}

DenseMatrix matrix_identity(Arena *arena, int size);
DenseMatrix matrix_part(Arena *arena, DenseMatrix matrix, int first_row, int rows, int first_column,
                        int columns);
DenseMatrix matrix_transposed(Arena *arena, DenseMatrix matrix);
DenseMatrix matrix_product(Arena *arena, DenseMatrix left, DenseMatrix right);
/* matrix' matrix */
DenseMatrix matrix_gram(Arena *arena, DenseMatrix matrix);

/* Replaces a symmetric matrix by its lower Cholesky factor, after adding a ridge to its diagonal. */
bool matrix_cholesky(DenseMatrix matrix, double ridge);
/* The same for one that may be singular. A pivot that is no more than `least` of its diagonal entry leaves a
 * column of zeros, and makes the answer false. */
bool matrix_root(DenseMatrix matrix, double least);
/* Replaces `right` by inverse(matrix) right. False if that is singular. */
bool matrix_solve(Arena *arena, DenseMatrix matrix, DenseMatrix *right);
/* Replaces a symmetric matrix by its eigenvectors, one per row, from that of the largest value. */
bool matrix_symmetric_eigen(Arena *arena, DenseMatrix matrix, double *values);
/* Writes each value, and a row of `vectors` for it. */
bool matrix_eigen(Arena *arena, DenseMatrix matrix, double complex *values, double complex *vectors);
