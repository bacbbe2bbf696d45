/* L has the identity on its diagonal, and U's diagonal blocks are kept inverted. */
#include "sparse/block_lu.h"

enum { MOST_ITEMS = MOST_BLOCK_SIZE * PANEL };

ALWAYS_INLINE void copy(Vector *to, const Vector *from, int count) {
    EACH (i, count)
        to[i] = from[i];
}

/* total += sign * block * x, or the same with the block's transpose. */
ALWAYS_INLINE void add_product(int s, int columns, Vector *total, double sign, const Vector *block,
                               bool transposed, const Vector *x) {
    EACH (j, s)
        EACH (i, s)
            EACH (c, columns)
                total[i * columns + c] +=
                    sign * block[transposed ? j * s + i : i * s + j] * x[j * columns + c];
}

/* The result may be either factor. */
ALWAYS_INLINE void multiply(int s, int columns, Vector *result, const Vector *block, bool transposed,
                            const Vector *x) {
    Vector total[MOST_ITEMS];
    EACH (i, s * columns)
        total[i] = (Vector){0};
    add_product(s, columns, total, 1, block, transposed, x);
    copy(result, total, s * columns);
}

ALWAYS_INLINE void subtract_product(int s, int columns, Vector *result, const Vector *block, bool transposed,
                                    const Vector *x) {
    Vector total[MOST_ITEMS];
    copy(total, result, s * columns);
    add_product(s, columns, total, -1, block, transposed, x);
    copy(result, total, s * columns);
}

/* By cofactors, which need no pivoting. */
ALWAYS_INLINE void invert(int s, Vector *a) {
    Vector cofactors[MOST_ITEMS], determinant = {0};
    EACH (i, s)
        EACH (j, s) {
            const int down = (i + 1) % s * s, up = (i + 2) % s * s, right = (j + 1) % s, left = (j + 2) % s;
            cofactors[i * s + j] = s == 3   ? a[down + right] * a[up + left] - a[down + left] * a[up + right]
                                   : s == 2 ? (i == j ? 1. : -1.) * a[down + right]
                                            : 1 + (Vector){0};
        }
    EACH (j, s)
        determinant += a[j] * cofactors[j];
    const Vector reciprocal = 1 / determinant;
    EACH (i, s)
        EACH (j, s)
            a[i * s + j] = reciprocal * cofactors[j * s + i];
}

ALWAYS_INLINE Vector *item(Vector *first, int index, int length) {
    return first + (size_t)index * (size_t)length;
}

ALWAYS_INLINE void factor(int s, Elimination pattern, Vector *blocks, int *entry_in_column) {
    for (int k = 0; k < pattern.size; k++) {
        for (int entry = pattern.starts[k]; entry < pattern.starts[k + 1]; entry++)
            entry_in_column[pattern.columns[entry]] = entry;
        for (int entry = pattern.starts[k]; entry < pattern.diagonals[k]; entry++) {
            const int j = pattern.columns[entry];
            Vector multiplier[MOST_ITEMS];
            multiply(s, s, multiplier, item(blocks, entry, s * s), false,
                     item(blocks, pattern.diagonals[j], s * s));
            copy(item(blocks, entry, s * s), multiplier, s * s);
            for (int upper = pattern.diagonals[j] + 1; upper < pattern.starts[j + 1]; upper++)
                subtract_product(s, s, item(blocks, entry_in_column[pattern.columns[upper]], s * s),
                                 multiplier, false, item(blocks, upper, s * s));
        }
        invert(s, item(blocks, pattern.diagonals[k], s * s));
    }
}

ALWAYS_INLINE void solve(int s, int columns, Elimination pattern, Vector *blocks, Vector *x) {
    const int length = s * columns;
    Vector total[MOST_ITEMS];
    for (int k = 0; k < pattern.size; k++) {
        copy(total, item(x, k, length), length);
        for (int entry = pattern.starts[k]; entry < pattern.diagonals[k]; entry++)
            add_product(s, columns, total, -1, item(blocks, entry, s * s), false,
                        item(x, pattern.columns[entry], length));
        copy(item(x, k, length), total, length);
    }
    for (int k = pattern.size - 1; k >= 0; k--) {
        copy(total, item(x, k, length), length);
        for (int entry = pattern.diagonals[k] + 1; entry < pattern.starts[k + 1]; entry++)
            add_product(s, columns, total, -1, item(blocks, entry, s * s), false,
                        item(x, pattern.columns[entry], length));
        multiply(s, columns, item(x, k, length), item(blocks, pattern.diagonals[k], s * s), false, total);
    }
}

ALWAYS_INLINE void solve_transposed(int s, Elimination pattern, Vector *blocks, Vector *x) {
    for (int k = 0; k < pattern.size; k++) {
        multiply(s, 1, item(x, k, s), item(blocks, pattern.diagonals[k], s * s), true, item(x, k, s));
        for (int entry = pattern.diagonals[k] + 1; entry < pattern.starts[k + 1]; entry++)
            subtract_product(s, 1, item(x, pattern.columns[entry], s), item(blocks, entry, s * s), true,
                             item(x, k, s));
    }
    for (int k = pattern.size - 1; k >= 0; k--)
        for (int entry = pattern.starts[k]; entry < pattern.diagonals[k]; entry++)
            subtract_product(s, 1, item(x, pattern.columns[entry], s), item(blocks, entry, s * s), true,
                             item(x, k, s));
}

void SIMD_NAME(block_lu_factor)(BlockMatrix matrix, int *scratch) {
    WITH_BLOCK_SIZE(matrix.size, factor, *matrix.pattern, matrix.blocks, scratch);
}

void SIMD_NAME(block_lu_solve)(BlockMatrix factors, Vector *x) {
    WITH_BLOCK_SIZE(factors.size, solve, 1, *factors.pattern, factors.blocks, x);
}

void SIMD_NAME(block_lu_solve_panel)(BlockMatrix factors, Vector *x) {
    WITH_BLOCK_SIZE(factors.size, solve, PANEL, *factors.pattern, factors.blocks, x);
}

void SIMD_NAME(block_lu_solve_transposed)(BlockMatrix factors, Vector *x) {
    WITH_BLOCK_SIZE(factors.size, solve_transposed, *factors.pattern, factors.blocks, x);
}
