/* At each stage, backwards, M = H + G'PG, and eliminating the controls from M, last first, leaves the next P.
 * Each control's pivot row, over minus its pivot, is its feedback on the variables before it.
 *
 * Everything is inlined into functions of the sizes, so small problems get code with the sizes built in. */
#include "linear/riccati.h"

#include <string.h>

#include "base/numbers.h"

enum { BLOCK_ROWS = 4, BLOCK_VECTORS = 3 }; /* what fits in sixteen registers */
/* A long run of rows is read, or eliminated, so many at a time: few enough for the prefetcher to follow. */
enum { PANEL_ROWS = 8 };

typedef struct {
    int n, m; /* states and controls */
    int variables, width;
    bool small; /* they are built in */
} RiccatiSizes;

ALWAYS_INLINE RiccatiSizes sizes_of(int states, int controls) {
    return (RiccatiSizes){states, controls, states + controls, round_up(states + controls, SIMD_WIDTH), true};
}

ALWAYS_INLINE RiccatiSizes any_sizes(const Riccati *r) {
    return (RiccatiSizes){r->states, r->controls, r->states + r->controls, r->width, false};
}

ALWAYS_INLINE int vectors_for(int columns) {
    return (columns + SIMD_WIDTH - 1) / SIMD_WIDTH;
}

/* result = start + A B, where `start` may be NULL. All but A have rows `width` apart. */
typedef struct {
    double *result;
    const double *start, *a, *b;
    ptrdiff_t a_row, a_column; /* A's strides */
    int depth;
    ptrdiff_t width;
} MatrixProduct;

ALWAYS_INLINE void multiply_block(MatrixProduct p, ptrdiff_t row, int rows, ptrdiff_t vector, int vectors) {
    Vector total[BLOCK_ROWS][BLOCK_VECTORS];
    const ptrdiff_t corner = row * p.width + vector * SIMD_WIDTH;
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            total[i][v] = p.start ? ((const Vector *)(p.start + corner + i * p.width))[v] : (Vector){0};
    }
    const double *a = p.a + row * p.a_row, *b = p.b + vector * SIMD_WIDTH;
    for (int j = 0; j < p.depth; j++, a += p.a_column, b += p.width) {
        UNROLLED
        for (int i = 0; i < rows; i++) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                total[i][v] += a[i * p.a_row] * ((const Vector *)b)[v];
        }
    }
    UNROLLED
    for (int i = 0; i < rows; i++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            ((Vector *)(p.result + corner + i * p.width))[v] = total[i][v];
    }
}

ALWAYS_INLINE void multiply_rows(MatrixProduct p, int row, int rows, int columns) {
    const int vectors = vectors_for(columns);
    int v = 0;
    for (; vectors - v >= 3 && vectors - v != 4; v += 3)
        multiply_block(p, row, rows, v, 3);
    for (; vectors - v >= 2; v += 2)
        multiply_block(p, row, rows, v, 2);
    if (v < vectors)
        multiply_block(p, row, rows, v, 1);
}

/* Rows `first` up to `end`: `columns` of each, or with 0 for that, as far as the diagonal. */
SPECIALIZED void multiply(MatrixProduct p, int first, int end, int columns) {
    int row = first;
    for (; row + BLOCK_ROWS <= end; row += BLOCK_ROWS)
        multiply_rows(p, row, BLOCK_ROWS, columns ? columns : row + BLOCK_ROWS);
    if (end - row == 3)
        multiply_rows(p, row, 3, columns ? columns : end);
    else if (end - row == 2)
        multiply_rows(p, row, 2, columns ? columns : end);
    else if (end - row == 1)
        multiply_rows(p, row, 1, columns ? columns : end);
}

/* result = start + the sum of factors[j] * rows[j] */
SPECIALIZED void combine(double *result, const double *start, const double *factors, const double *rows,
                         int depth, int columns, RiccatiSizes s) {
    const int panel = s.n > 4 * PANEL_ROWS ? PANEL_ROWS : depth;
    for (int j = 0; j < depth; j += panel, start = result)
        multiply_rows((MatrixProduct){result, start, factors + j, rows + (ptrdiff_t)j * s.width, 0, 1,
                                      min_int(panel, depth - j), s.width},
                      0, 1, columns);
}

/* The first halves of two vectors, interleaved, and the second halves. */
#if SIMD_WIDTH == 8
#define FIRST_HALVES 0, 8, 1, 9, 2, 10, 3, 11
#define SECOND_HALVES 4, 12, 5, 13, 6, 14, 7, 15
#elif SIMD_WIDTH == 4
#define FIRST_HALVES 0, 4, 1, 5
#define SECOND_HALVES 2, 6, 3, 7
#else
#define FIRST_HALVES 0, 2
#define SECOND_HALVES 1, 3
#endif

/* Stores the transpose of a square of vectors, which as many perfect shuffles as the width has bits make. */
ALWAYS_INLINE void store_transposed(Vector *square, double *target, size_t stride) {
    UNROLLED
    for (int round = 1; round < SIMD_WIDTH; round *= 2) {
        Vector mixed[SIMD_WIDTH];
        UNROLLED
        for (int i = 0; i < SIMD_WIDTH; i += 2) {
            const Vector a = square[i / 2], b = square[(i + SIMD_WIDTH) / 2];
            mixed[i] = __builtin_shufflevector(a, b, FIRST_HALVES);
            mixed[i + 1] = __builtin_shufflevector(a, b, SECOND_HALVES);
        }
        UNROLLED
        for (int i = 0; i < SIMD_WIDTH; i++)
            square[i] = mixed[i];
    }
    UNROLLED
    for (int i = 0; i < SIMD_WIDTH; i++)
        *(Vector *)(target + i * stride) = square[i];
}

/* From a block of lanes of `columns` rows, to one row in each of as many matrices. If `zeros` is given, the
 * matrices already have zeros where the rows are that one. */
ALWAYS_INLINE void gather(Rows rows, int columns, int lane, double *target, size_t stride,
                          const double *zeros) {
    for (int column = 0; column < columns; column += SIMD_WIDTH) {
        int blanks = 0;
        for (int j = 0; zeros && j < SIMD_WIDTH; j++)
            blanks += rows[column + j] == zeros;
        for (int k = 0; blanks < SIMD_WIDTH && k < LANE_BLOCK; k += SIMD_WIDTH) {
            Vector square[SIMD_WIDTH];
            UNROLLED
            for (int j = 0; j < SIMD_WIDTH; j++)
                square[j] = *(const Vector *)(rows[column + j] + lane + k);
            store_transposed(square, target + k * stride + column, stride);
        }
    }
}

/* Copies the lower triangle to the upper: in squares, and then what is left at the diagonal and the edge. */
ALWAYS_INLINE void mirror(double *matrix, RiccatiSizes s) {
    const int whole = s.small ? 0 : s.n / SIMD_WIDTH * SIMD_WIDTH;
    for (ptrdiff_t i = 0; i < whole; i += SIMD_WIDTH)
        for (ptrdiff_t j = 0; j < i; j += SIMD_WIDTH) {
            Vector square[SIMD_WIDTH];
            UNROLLED
            for (int k = 0; k < SIMD_WIDTH; k++)
                square[k] = *(const Vector *)(matrix + (i + k) * s.width + j);
            store_transposed(square, matrix + j * s.width + i, (size_t)s.width);
        }
    for (int i = 1; i < s.n; i++)
        for (int j = i < whole ? i / SIMD_WIDTH * SIMD_WIDTH : 0; j < i; j++)
            matrix[j * s.width + i] = matrix[i * s.width + j];
}

/* Eliminates rows `first` up to `end` of a matrix from one another. */
ALWAYS_INLINE bool eliminate_panel(double *matrix, double *gains, double *pivots, int first, int end,
                                   RiccatiSizes s) {
    for (int j = end - 1; j >= first; j--) {
        const double *row = matrix + (ptrdiff_t)j * s.width;
        double *gain = gains + (ptrdiff_t)j * s.width;
        if (!(row[j] > 0))
            return false;
        const double reciprocal = pivots[j] = 1 / row[j];
        for (int v = 0; v < vectors_for(end); v++)
            ((Vector *)gain)[v] = -reciprocal * ((const Vector *)row)[v];
        for (int i = first; i < j; i++)
            for (int v = 0; v < vectors_for(end); v++)
                ((Vector *)(matrix + (ptrdiff_t)i * s.width))[v] += gain[i] * ((const Vector *)row)[v];
    }
    return true;
}

/* The same, a panel at a time, so that most of the work is in products. */
ALWAYS_INLINE bool eliminate(double *matrix, double *gains, double *pivots, int first, int end,
                             RiccatiSizes s) {
    for (; !s.small && end - first > PANEL_ROWS; end -= PANEL_ROWS) {
        const ptrdiff_t top = end - PANEL_ROWS;
        if (!eliminate_panel(matrix, gains, pivots, (int)top, end, s))
            return false;
        multiply((MatrixProduct){matrix, matrix, gains + top * s.width, matrix + top * s.width, 1, s.width,
                                 PANEL_ROWS, s.width},
                 first, (int)top, 0);
    }
    return eliminate_panel(matrix, gains, pivots, first, end, s);
}

ALWAYS_INLINE double *gains_at(const Riccati *r, int node, RiccatiSizes s) {
    return r->gains + (size_t)(node + 1) * s.variables * s.width;
}

ALWAYS_INLINE double *cost_to_go_at(const Riccati *r, int node, RiccatiSizes s) {
    return r->cost_to_go + (size_t)node * s.n * s.width;
}

ALWAYS_INLINE double *pivots_at(const Riccati *r, int node, RiccatiSizes s) {
    return r->pivots + (size_t)node * s.variables;
}

/* `work` stacks PG on the controls' rows of M, as `gains` stacks G on their feedback, so that one product
 * gives P. */
ALWAYS_INLINE bool factor_stage(const Riccati *r, int k, const double *hessian, double *work,
                                RiccatiSizes s) {
    double *gains = gains_at(r, k, s), *cost_to_go = cost_to_go_at(r, k, s);
    const double *next = cost_to_go_at(r, k + 1, s);
    const RiccatiProducts *planned = s.small ? NULL : r->products;
    if (planned) {
        product_run(&planned->carried, (ProductOperands){next, gains, NULL, work, s.width});
        product_run(&planned->controls, (ProductOperands){gains, work, hessian, work, s.width});
    } else {
        multiply((MatrixProduct){work, NULL, next, gains, 1, s.width, s.n, s.width}, 0, s.n, s.variables);
        multiply((MatrixProduct){work, hessian, gains, work, 1, s.width, s.n, s.width}, s.n, s.variables,
                 s.variables);
    }
    if (!eliminate(work, gains, pivots_at(r, k, s), s.n, s.variables, s))
        return false;
    if (planned)
        product_run(&planned->cost_to_go, (ProductOperands){gains, work, hessian, cost_to_go, s.width});
    else
        multiply((MatrixProduct){cost_to_go, hessian, gains, work, 1, s.width, s.variables, s.width}, 0, s.n,
                 0);
    mirror(cost_to_go, s);
    return true;
}

SPECIALIZED bool factor_sized(const Riccati *riccati, RiccatiSizes s) {
    const Riccati copy = *riccati, *r = &copy; /* which no store can alias */
    const size_t square = (size_t)s.variables * s.width, top = (size_t)s.n * s.width * sizeof(double);
    double *hessians = r->scratch, *work = hessians + LANE_BLOCK * square;
    const double *zeros = s.small ? NULL : r->zeros;
    for (int lane = (r->stages - r->kept_nodes) / LANE_BLOCK * LANE_BLOCK; lane >= 0; lane -= LANE_BLOCK) {
        for (ptrdiff_t i = 0; i < s.n; i++)
            gather(r->transition + i * s.width, s.variables, lane, gains_at(r, lane, s) + i * s.width, square,
                   zeros);
        for (ptrdiff_t i = 0; i < s.variables; i++)
            gather(r->hessian + i * s.width, (int)i + 1, lane, hessians + i * s.width, square, zeros);
        int k = min_int(lane + LANE_BLOCK - 1, r->stages);
        if (k == r->stages) {
            mirror(memcpy(cost_to_go_at(r, k, s), hessians + (k - lane) * square, top), s);
            k--;
        }
        for (; k >= lane; k--)
            if (!factor_stage(r, k, hessians + (k - lane) * square, work, s))
                return false;
    }
    return !r->free_start || eliminate(memcpy(work, cost_to_go_at(r, 0, s), top), gains_at(r, -1, s),
                                       pivots_at(r, 0, s), 0, s.n, s);
}

/* Short ones stay scalar: a vector load would wait for the scalar stores just before it. */
ALWAYS_INLINE double dot(const double *a, const double *b, int count, double total, bool small) {
    int j = 0;
    if (!small) {
        Vector sum = {0};
        for (; j + SIMD_WIDTH <= count; j += SIMD_WIDTH)
            sum += *(const Vector *)(a + j) * *(const Vector *)(b + j);
        UNROLLED
        for (int half = SIMD_WIDTH / 2; half > 0; half /= 2) {
            UNROLLED
            for (int k = 0; k < half; k++)
                sum[k] += sum[k + half];
        }
        total += sum[0];
    }
    UNROLLED
    for (; j < count; j++)
        total += a[j] * b[j];
    return total;
}

/* Carries the slopes through an elimination, leaving in z the part of each variable that is not feedback. */
ALWAYS_INLINE void eliminate_slopes(double *slopes, const double *gains, const double *pivots, int first,
                                    int end, double *z, RiccatiSizes s) {
    for (int j = end - 1; j >= first; j--) {
        const double slope = slopes[j];
        z[j] = -slope * pivots[j];
        combine(slopes, slopes, &slope, gains + (ptrdiff_t)j * s.width, 1, j, s);
    }
}

ALWAYS_INLINE void scatter(const double *source, Rows rows, int count, int nodes, RiccatiSizes s) {
    for (int i = 0; i < count; i++)
        for (int k = 0; rows[i] && k < nodes; k++)
            rows[i][k] = source[(size_t)3 * k * s.width + i];
}

SPECIALIZED void solve_sized(const Riccati *riccati, RiccatiSizes s) {
    const Riccati copy = *riccati, *r = &copy;
    const size_t stride = (size_t)3 * s.width;
    double *slopes = r->vectors, *offsets = slopes + s.width, *steps = offsets + s.width,
           *carried = r->scratch + (size_t)LANE_BLOCK * s.variables * s.width;
    for (int lane = 0; lane <= r->stages; lane += LANE_BLOCK) {
        gather(r->gradient, s.variables, lane, slopes + lane * stride, stride, NULL);
        gather(r->offset, s.n, lane, offsets + lane * stride, stride, NULL);
    }

    for (int k = r->stages - 1; k >= 0; k--) {
        double *slope = slopes + k * stride;
        combine(carried, NULL, offsets + k * stride, cost_to_go_at(r, k + 1, s), s.n, s.n, s);
        for (int v = 0; v < vectors_for(s.n); v++)
            ((Vector *)carried)[v] += ((const Vector *)(slope + stride))[v];
        combine(slope, slope, carried, gains_at(r, k, s), s.n, s.variables, s);
        eliminate_slopes(slope, gains_at(r, k, s), pivots_at(r, k, s), s.n, s.variables, steps + k * stride,
                         s);
    }
    if (r->free_start) {
        eliminate_slopes(slopes, gains_at(r, -1, s), pivots_at(r, 0, s), 0, s.n, steps, s);
        for (int j = 0; j < s.n; j++)
            steps[j] = dot(gains_at(r, -1, s) + (ptrdiff_t)j * s.width, steps, j, steps[j], true);
    } else if (r->start) {
        row_copy(steps, r->start, (size_t)s.n);
    }

    for (int k = 0; k < r->stages; k++) {
        const double *gains = gains_at(r, k, s);
        double *z = steps + k * stride, *next = z + stride, *offset = offsets + k * stride;
        for (int j = s.n; j < s.variables; j++)
            z[j] = dot(gains + (ptrdiff_t)j * s.width, z, j, z[j], s.small);
        for (int i = 0; i < s.n; i++)
            next[i] = dot(gains + (ptrdiff_t)i * s.width, z, s.variables, offset[i], s.small);
        combine(offset, slopes + (k + 1) * stride, next, cost_to_go_at(r, k + 1, s), s.n, s.n, s);
    }
    scatter(steps, r->step, s.variables, r->stages + 1, s);
    scatter(offsets, r->multipliers, s.n, r->stages, s);
}

/* States and controls. */
#define SMALL_SIZES(X) \
    X(1, 1)            \
    X(2, 1) X(3, 1) X(4, 1) X(5, 1) X(6, 1) X(2, 2) X(3, 2) X(4, 2) X(5, 2) X(6, 2) X(3, 3) X(6, 3) X(7, 3)

/* Just past those sizes, building in the width alone saves a sixth. Further on it saves nothing. */
enum { MIDDLE_WIDTH = 16 };

ALWAYS_INLINE bool has_middle_width(const Riccati *r) {
    const int variables = r->states + r->controls;
    return variables > MIDDLE_WIDTH - SIMD_WIDTH && variables <= MIDDLE_WIDTH && r->states > 0 &&
           r->states < variables;
}

/* Each is kept apart from the small sizes, or they all compete for registers. */
__attribute__((noinline)) static bool factor_middle(const Riccati *r) {
    if (!has_middle_width(r))
        __builtin_unreachable();
    return factor_sized(r,
                        (RiccatiSizes){r->states, r->controls, r->states + r->controls, MIDDLE_WIDTH, false});
}

__attribute__((noinline)) static bool factor_any(const Riccati *r) {
    return factor_sized(r, any_sizes(r));
}

static bool factor(const Riccati *riccati) {
#define FACTOR_IF(n, m)                                     \
    if (riccati->states == (n) && riccati->controls == (m)) \
        return factor_sized(riccati, sizes_of(n, m));
    SMALL_SIZES(FACTOR_IF)
    return has_middle_width(riccati) ? factor_middle(riccati) : factor_any(riccati);
}

static void solve(const Riccati *riccati) {
#define SOLVE_IF(n, m)                                      \
    if (riccati->states == (n) && riccati->controls == (m)) \
        solve_sized(riccati, sizes_of(n, m));               \
    else
    SMALL_SIZES(SOLVE_IF)
    solve_sized(riccati, any_sizes(riccati));
}

const RiccatiKernels SIMD_NAME(riccati_kernels) = {SIMD_WIDTH, factor, solve};
