#include "base/dense_matrix.h"

#include "base/blas.h"
#include "base/numbers.h"
#include "base/row_sums.h"
#include "base/rows.h"

/* Fortran stores by columns, so it sees each matrix transposed. The last arguments are strings' lengths. */
void dpotrf_(const char *triangle, const int *size, double *matrix, const int *stride, int *info, size_t);
void dgesv_(const int *size, const int *count, double *matrix, const int *stride, int *pivots, double *right,
            const int *right_stride, int *info);
void dsyev_(const char *job, const char *triangle, const int *size, double *matrix, const int *stride,
            double *values, double *work, const int *work_size, int *info, size_t, size_t);
void dgeev_(const char *left_job, const char *right_job, const int *size, double *matrix, const int *stride,
            double *real, double *imaginary, double *left, const int *left_stride, double *right,
            const int *right_stride, double *work, const int *work_size, int *info, size_t, size_t);

enum { WORK_PER_ROW = 8 }; /* twice what LAPACK's eigenvalue routines need */

DenseMatrix matrix_identity(Arena *arena, int size) {
    const DenseMatrix identity = matrix_create(arena, size, size);
    for (int i = 0; i < size; i++)
        matrix_row(identity, i)[i] = 1;
    return identity;
}

DenseMatrix matrix_part(Arena *arena, DenseMatrix matrix, int first_row, int rows, int first_column,
                        int columns) {
    const DenseMatrix part = matrix_create(arena, rows, columns);
    for (int i = 0; i < rows; i++)
        row_copy(matrix_row(part, i), matrix_row(matrix, first_row + i) + first_column, (size_t)columns);
    return part;
}

DenseMatrix matrix_transposed(Arena *arena, DenseMatrix matrix) {
    const DenseMatrix result = matrix_create(arena, matrix.columns, matrix.rows);
    for (int i = 0; i < matrix.rows; i++)
        for (int j = 0; j < matrix.columns; j++)
            matrix_row(result, j)[i] = matrix_row(matrix, i)[j];
    return result;
}

static DenseMatrix multiply(Arena *arena, enum CBLAS_TRANSPOSE transpose, DenseMatrix left,
                            DenseMatrix right) {
    const DenseMatrix result =
        matrix_create(arena, transpose == CblasTrans ? left.columns : left.rows, right.columns);
    if (result.rows > 0 && result.columns > 0 && right.rows > 0)
        WITH_BLAS_BUFFER(cblas_dgemm(CblasRowMajor, transpose, CblasNoTrans, result.rows, result.columns,
                                     right.rows, 1, left.at, left.columns, right.at, right.columns, 0,
                                     result.at, result.columns));
    return result;
}

DenseMatrix matrix_product(Arena *arena, DenseMatrix left, DenseMatrix right) {
    return multiply(arena, CblasNoTrans, left, right);
}

DenseMatrix matrix_gram(Arena *arena, DenseMatrix matrix) {
    return multiply(arena, CblasTrans, matrix, matrix);
}

/* LAPACK prints a complaint about some matrices that are not. */
static bool is_finite(DenseMatrix matrix) {
    for (size_t i = 0; i < (size_t)matrix.rows * matrix.columns; i++)
        if (!isfinite(matrix.at[i]))
            return false;
    return true;
}

bool matrix_cholesky(DenseMatrix matrix, double ridge) {
    const int size = matrix.rows;
    for (int i = 0; i < size; i++)
        matrix_row(matrix, i)[i] += ridge;
    int info = 0;
    WITH_BLAS_BUFFER(dpotrf_("U", &size, matrix.at, &size, &info, 1));
    for (int i = 0; i < size; i++)
        row_clear(matrix_row(matrix, i) + i + 1, (size_t)(size - i - 1));
    return info == 0 && is_finite(matrix);
}

bool matrix_root(DenseMatrix matrix, double least) {
    bool definite = true;
    for (int j = 0; j < matrix.rows; j++) {
        double *own = matrix_row(matrix, j);
        const double pivot = own[j] - row_dot(own, own, j);
        const bool positive = pivot > 0 && pivot > least * own[j];
        definite &= positive;
        own[j] = positive ? sqrt(pivot) : 0;
        row_clear(own + j + 1, (size_t)(matrix.rows - j - 1));
        for (int i = j + 1; i < matrix.rows; i++) {
            double *row = matrix_row(matrix, i);
            row[j] = positive ? (row[j] - row_dot(row, own, j)) / own[j] : 0;
        }
    }
    return definite;
}

bool matrix_solve(Arena *arena, DenseMatrix matrix, DenseMatrix *right) {
    const DenseMatrix factors = matrix_transposed(arena, matrix), columns = matrix_transposed(arena, *right);
    int *pivots = NEW(arena, int, matrix.rows), info = 0;
    WITH_BLAS_BUFFER(dgesv_(&matrix.rows, &columns.rows, factors.at, &matrix.rows, pivots, columns.at,
                            &matrix.rows, &info));
    *right = matrix_transposed(arena, columns);
    return info == 0 && is_finite(columns);
}

bool matrix_symmetric_eigen(Arena *arena, DenseMatrix matrix, double *values) {
    const int size = matrix.rows, work_size = WORK_PER_ROW * size;
    if (!is_finite(matrix))
        return false;
    double *work = RESERVE(arena, double, work_size);
    int info = 0;
    cblas_dscal(size * size, -1, matrix.at, 1); /* LAPACK begins with the least */
    WITH_BLAS_BUFFER(dsyev_("V", "U", &size, matrix.at, &size, values, work, &work_size, &info, 1, 1));
    cblas_dscal(size, -1, values, 1);
    return info == 0;
}

bool matrix_eigen(Arena *arena, DenseMatrix matrix, double complex *values, double complex *vectors) {
    const int size = matrix.rows, work_size = WORK_PER_ROW * size;
    if (!is_finite(matrix))
        return false;
    const DenseMatrix columns = matrix_transposed(arena, matrix), parts = matrix_create(arena, size, size);
    double *real = NEW(arena, double, size), *imaginary = NEW(arena, double, size);
    double *work = RESERVE(arena, double, work_size);
    int info = 0;
    WITH_BLAS_BUFFER(dgeev_("N", "V", &size, columns.at, &size, real, imaginary, NULL, &size, parts.at, &size,
                            work, &work_size, &info, 1, 1));
    for (int k = 0; info == 0 && k < size; k++) {
        values[k] = real[k] + imaginary[k] * I;
        /* A conjugate pair shares two rows: its real part, and its imaginary part. */
        for (int i = 0; i < size; i++)
            vectors[k * size + i] = imaginary[k] > 0
                                        ? matrix_row(parts, k)[i] + matrix_row(parts, k + 1)[i] * I
                                    : imaginary[k] < 0 ? conj(vectors[(k - 1) * size + i])
                                                       : matrix_row(parts, k)[i];
    }
    return info == 0;
}
