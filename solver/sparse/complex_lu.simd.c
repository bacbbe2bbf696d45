/* Doolittle's method, a row at a time. */
#include "sparse/complex_lu.h"

typedef double ComplexPart
    __attribute__((vector_size(COMPLEX_LANES * sizeof(double)), aligned(sizeof(double)), may_alias));

/* ComplexLanes, in registers. */
typedef struct __attribute__((may_alias)) {
    ComplexPart real, imaginary;
} ComplexVector;

ALWAYS_INLINE void multiply(ComplexVector *a, const ComplexVector *b) {
    const ComplexPart real = a->real * b->real - a->imaginary * b->imaginary;
    a->imaginary = a->real * b->imaginary + a->imaginary * b->real;
    a->real = real;
}

ALWAYS_INLINE void subtract_product(ComplexVector *total, const ComplexVector *a, const ComplexVector *b) {
    total->real = total->real - a->real * b->real + a->imaginary * b->imaginary;
    total->imaginary = total->imaginary - a->real * b->imaginary - a->imaginary * b->real;
}

ALWAYS_INLINE void copy(ComplexVector *to, const ComplexVector *from) {
    to->real = from->real;
    to->imaginary = from->imaginary;
}

static void factor(const Elimination *pattern, ComplexLanes *matrix, ComplexLanes *scratch) {
    ComplexVector *entries = (ComplexVector *)matrix, *row = (ComplexVector *)scratch;
    const int *starts = pattern->starts, *diagonals = pattern->diagonals, *columns = pattern->columns;
    for (int k = 0; k < pattern->size; k++) {
        const int first = starts[k], diagonal = diagonals[k], end = starts[k + 1];
        for (int entry = first; entry < end; entry++)
            copy(&row[columns[entry]], &entries[entry]);
        for (int entry = first; entry < diagonal; entry++) {
            const int pivot = columns[entry], pivot_end = starts[pivot + 1];
            ComplexVector multiplier;
            copy(&multiplier, &row[pivot]);
            multiply(&multiplier, &entries[diagonals[pivot]]);
            copy(&entries[entry], &multiplier);
            for (int above = diagonals[pivot] + 1; above < pivot_end; above++)
                subtract_product(&row[columns[above]], &multiplier, &entries[above]);
        }
        for (int entry = diagonal + 1; entry < end; entry++)
            copy(&entries[entry], &row[columns[entry]]);
        const ComplexPart scale = 1 / (row[k].real * row[k].real + row[k].imaginary * row[k].imaginary);
        entries[diagonal].real = scale * row[k].real;
        entries[diagonal].imaginary = -scale * row[k].imaginary;
    }
}

static void solve(const Elimination *pattern, const ComplexLanes *matrix, ComplexLanes *vector) {
    const ComplexVector *factors = (const ComplexVector *)matrix;
    ComplexVector *x = (ComplexVector *)vector, total;
    const int *starts = pattern->starts, *diagonals = pattern->diagonals, *columns = pattern->columns;
    const int size = pattern->size;
    for (int k = 0; k < size; k++) {
        copy(&total, &x[k]);
        for (int entry = starts[k]; entry < diagonals[k]; entry++)
            subtract_product(&total, &factors[entry], &x[columns[entry]]);
        copy(&x[k], &total);
    }
    for (int k = size - 1; k >= 0; k--) {
        copy(&total, &x[k]);
        for (int entry = starts[k + 1] - 1; entry > diagonals[k]; entry--)
            subtract_product(&total, &factors[entry], &x[columns[entry]]);
        multiply(&total, &factors[diagonals[k]]);
        copy(&x[k], &total);
    }
}

static void solve_first(const Elimination *pattern, const ComplexLanes *factors, double *blocks) {
    enum { STRIDE = LANE_BLOCK / SIMD_WIDTH };
    const int *starts = pattern->starts, *diagonals = pattern->diagonals, *columns = pattern->columns;
    const ptrdiff_t size = pattern->size;
    for (Vector *x = (Vector *)blocks; x < (Vector *)blocks + STRIDE; x++) {
        for (ptrdiff_t k = 0; k < size; k++) {
            Vector total = x[k * STRIDE];
            for (int entry = starts[k]; entry < diagonals[k]; entry++)
                total -= factors[entry].real[0] * x[(ptrdiff_t)columns[entry] * STRIDE];
            x[k * STRIDE] = total;
        }
        for (ptrdiff_t k = size - 1; k >= 0; k--) {
            Vector total = x[k * STRIDE];
            for (int entry = starts[k + 1] - 1; entry > diagonals[k]; entry--)
                total -= factors[entry].real[0] * x[(ptrdiff_t)columns[entry] * STRIDE];
            x[k * STRIDE] = total * factors[diagonals[k]].real[0];
        }
    }
}

const ComplexLuKernels SIMD_NAME(complex_lu_kernels) = {factor, solve, solve_first};
