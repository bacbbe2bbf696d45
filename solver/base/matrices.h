/* Small dense matrices, by rows, on LAPACK. Results and scratch come from the arena. */
#pragma once

#include <complex.h>

#include "base/arena.h"

typedef struct {
    int rows, columns;
    double *at;
} Dense;

static inline Dense dense_create(Arena *arena, int rows, int columns) {
    return (Dense){rows, columns, NEW(arena, double, ((size_t)rows * columns))};
}

static inline double *dense_row(Dense matrix, int row) {
    return matrix.at + (size_t)row * matrix.columns;
}

Dense dense_identity(Arena *arena, int size);
Dense dense_part(Arena *arena, Dense matrix, int first_row, int rows, int first_column, int columns);
Dense dense_transposed(Arena *arena, Dense matrix);
Dense dense_product(Arena *arena, Dense left, Dense right);
/* matrix' matrix */
Dense dense_gram(Arena *arena, Dense matrix);

/* Replaces a symmetric matrix by its lower Cholesky factor, after adding a ridge to its diagonal. */
bool dense_cholesky(Dense matrix, double ridge);
/* Replaces `right` by inverse(matrix) right. False if that is singular. */
bool dense_solve(Arena *arena, Dense matrix, Dense *right);
/* Replaces a symmetric matrix by its eigenvectors, one per row, from that of the largest value. */
bool dense_symmetric_eigen(Arena *arena, Dense matrix, double *values);
/* Writes each value, and a row of `vectors` for it. */
bool dense_eigen(Arena *arena, Dense matrix, double complex *values, double complex *vectors);
