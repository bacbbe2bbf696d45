/* A lookup is a tensor product of the taps along each axis, summed from the last axis to the first. One
 * function does that for a block of lanes or for one, and is compiled for each shape of table. */
#include "table/lookup.h"

#include "base/vector_ops.h"
#include "table/weights.h"

typedef enum { CUBIC, LINEAR, HELD, ROUNDED, SPREAD } Basis;

/* Known at compile time wherever speed matters. */
typedef struct {
    Basis basis;
    int dimensions, order;
} Shape;

/* A block of lanes, or one. */
typedef struct {
    int offsets[MOST_TAPS][LANE_BLOCK];
    double weights[3][MOST_TAPS][LANE_BLOCK];
} LaneTaps;

/* The partial derivatives in the axes from some axis on, in the order of the results. */
typedef double Partials[MOST_PARTIALS][LANE_BLOCK];

ALWAYS_INLINE int tap_count(Basis basis) {
    return basis == HELD ? 1 : basis == LINEAR ? 2 : MOST_TAPS;
}

ALWAYS_INLINE void store_taps(Shape shape, Taps taps, int lane, LaneTaps *all) {
    UNROLLED
    for (int i = 0; i < tap_count(shape.basis); i++) {
        all->offsets[i][lane] = taps.offsets[i];
        UNROLLED
        for (int order = 0; order <= shape.order; order++)
            all->weights[order][i][lane] = taps.weights[order][i];
    }
}

ALWAYS_INLINE void find_taps(const Lookup *lookup, Shape shape, int a, const double *points, int lanes,
                             LaneTaps *taps) {
    const Axis axis = lookup->table->axes[a];
    double x[LANE_BLOCK];
    int cells[LANE_BLOCK];
    for (int k = 0; k < lanes; k++)
        cells[k] = axis_cell(&axis, x[k] = axis_wrap(&axis, points[k]));
    INDEPENDENT
    for (int k = 0; k < lanes; k++)
        store_taps(shape,
                   shape.basis == CUBIC    ? cubic_taps(&axis, x[k], cells[k], 1 << a)
                   : shape.basis == LINEAR ? linear_taps(&axis, x[k], cells[k])
                   : shape.basis == HELD   ? held_taps(&axis, x[k], cells[k])
                   : shape.basis == SPREAD ? spread_taps(&axis, x[k], cells[k])
                                           : rounded_taps(&axis, x[k], cells[k], lookup->rounding),
                   k, taps);
}

ALWAYS_INLINE void add_product(double *sum, const double *a, const double *b, int lanes) {
    EACH_LANE (lanes)
        sum[k] += a[k] * b[k];
}

/* Adds a tap of axis `a`, times the partials in the later axes. */
ALWAYS_INLINE void add_tap(Shape shape, int a, const LaneTaps *taps, int i, Partials inner, int lanes,
                           Partials sums) {
    const int n = shape.dimensions, slopes = shape.order >= 1 ? n : 0, curvatures = shape.order >= 2 ? n : 0;
    const double *value = taps[a].weights[0][i], *slope = taps[a].weights[1][i];
    add_product(sums[0], value, inner[0], lanes);
    UNROLLED
    for (int b = a; b < slopes; b++) {
        add_product(sums[1 + b], b == a ? slope : value, inner[b == a ? 0 : 1 + b], lanes);
        UNROLLED
        for (int c = b; c < curvatures; c++) {
            const int at = lookup_second(n, b, c);
            add_product(sums[at], taps[a].weights[(b == a) + (c == a)][i],
                        inner[c == a   ? 0
                              : b == a ? 1 + c
                                       : at],
                        lanes);
        }
    }
}

ALWAYS_INLINE void clear(Shape shape, int lanes, Partials sums) {
    const int count = lookup_results(shape.dimensions, shape.order);
    PRAGMA(GCC unroll 10)
    for (int i = 0; i < count; i++)
        EACH_LANE (lanes)
            sums[i][k] = 0;
}

/* SUM_ALONG(name, axis, next) sums over the taps of that axis, with `next` summing over the later ones. */
#define SUM_ALONG(name, a, next)                                                                            \
    ALWAYS_INLINE void name(const double *coefficients, Shape shape, const LaneTaps *taps, const int *from, \
                            int lanes, Partials sums) {                                                     \
        if ((a) == shape.dimensions) {                                                                      \
            gather(coefficients, shape, taps, from, lanes, sums);                                           \
            return;                                                                                         \
        }                                                                                                   \
        clear(shape, lanes, sums);                                                                          \
        for (int i = 0; i < tap_count(shape.basis); i++) {                                                  \
            int offsets[LANE_BLOCK];                                                                        \
            Partials inner;                                                                                 \
            EACH_LANE (lanes)                                                                               \
                offsets[k] = from[k] + taps[a].offsets[i][k];                                               \
            next(coefficients, shape, taps, offsets, lanes, inner);                                         \
            add_tap(shape, a, taps, i, inner, lanes, sums);                                                 \
        }                                                                                                   \
    }

ALWAYS_INLINE void gather(const double *coefficients, Shape shape, const LaneTaps *taps, const int *from,
                          int lanes, Partials sums) {
    (void)shape, (void)taps;
    EACH_LANE (lanes)
        sums[0][k] = coefficients[from[k]];
}

/* NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult): it loses count of the taps */
SUM_ALONG(sum_along_third, 2, gather)
SUM_ALONG(sum_along_second, 1, sum_along_third)
SUM_ALONG(sum_along_first, 0, sum_along_second)
/* NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult) */

ALWAYS_INLINE void look_up(const Lookup *lookup, Shape shape, const double *const *points, int first,
                           int lanes, Partials results) {
    LaneTaps taps[MAX_TABLE_AXES];
    for (int a = 0; a < shape.dimensions; a++)
        find_taps(lookup, shape, a, points[a] + first, lanes, &taps[a]);
    sum_along_first(lookup->table->coefficients, shape, taps, (const int[LANE_BLOCK]){0}, lanes, results);
}

SPECIALIZED void run_lanes(const Lookup *lookup, Shape shape, Rows points, Rows results, int lanes) {
    const int count = lookup_results(shape.dimensions, lookup->order);
    for (int first = 0; first < lanes; first += LANE_BLOCK) {
        Partials block;
        look_up(lookup, shape, (const double *const *)points, first, LANE_BLOCK, block);
        for (int i = 0; i < count; i++)
            row_copy(results[i] + first, block[i], LANE_BLOCK);
    }
}

SPECIALIZED void run_point(const Lookup *lookup, Shape shape, const double *point, double *value) {
    const double *points[MAX_TABLE_AXES];
    for (int a = 0; a < shape.dimensions; a++)
        points[a] = point + a;
    Partials partials;
    look_up(lookup, shape, points, 0, 1, partials);
    *value = partials[0][0];
}

static Basis basis_of(const Lookup *lookup) {
    const Interpolation interpolation = lookup->table->interpolation;
    return interpolation == INTERPOLATION_CUBIC  ? CUBIC
           : interpolation == INTERPOLATION_ZERO ? (lookup->rounding > 0 ? SPREAD : HELD)
           : lookup->rounding > 0                ? ROUNDED
                                                 : LINEAR;
}

#define EACH_SIZE(X, basis) X(basis, 1) X(basis, 2) X(basis, 3)
#define EACH_SHAPE(X) \
    EACH_SIZE(X, CUBIC) EACH_SIZE(X, LINEAR) EACH_SIZE(X, HELD) EACH_SIZE(X, ROUNDED) EACH_SIZE(X, SPREAD)
#define SHAPE_NUMBER(basis, dimensions) (MAX_TABLE_AXES * (basis) + (dimensions))

/* First derivatives come with the second, which cost little more. */
void SIMD_NAME(lookup_run)(void *context, Rows points, Rows results, int lanes) {
    const Lookup *lookup = context;
    switch (SHAPE_NUMBER(basis_of(lookup), lookup->table->dimensions)) {
#define LANES_CASE(basis, dimensions)                                                 \
    case SHAPE_NUMBER(basis, dimensions):                                             \
        if (lookup->order == 0 && (basis) < ROUNDED)                                  \
            run_lanes(lookup, (Shape){basis, dimensions, 0}, points, results, lanes); \
        else                                                                          \
            run_lanes(lookup, (Shape){basis, dimensions, 2}, points, results, lanes); \
        break;
        EACH_SHAPE(LANES_CASE)
    default:
        break;
    }
}

void SIMD_NAME(lookup_point)(const Lookup *lookup, const double *point, double *value) {
    switch (SHAPE_NUMBER(basis_of(lookup), lookup->table->dimensions)) {
#define POINT_CASE(basis, dimensions)                                   \
    case SHAPE_NUMBER(basis, dimensions):                               \
        run_point(lookup, (Shape){basis, dimensions, 0}, point, value); \
        break;
        EACH_SHAPE(POINT_CASE)
    default:
        break;
    }
}
