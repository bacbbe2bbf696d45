#include "table/features.h"

enum { MOST_CORNERS = 16 }; /* along an axis; past them, it is cheaper to halve the box */
/* Of the height. A change of course that comes to less over a step moves that step's integral by under 1e-4,
 * which a few substeps mend. */
static const double SLIGHT = 1e-3;

static int coefficients_per_point(const LookupTable *table) {
    return 1 << table_point_bits(table);
}

/* The ends of a range and the knots within it. */
typedef struct {
    double points[MOST_CORNERS];
    int count;
    double widest_gap;
} Corners;

static bool list_corners(const Axis *axis, Interval range, Corners *corners) {
    *corners = (Corners){{range.min}, .count = 1};
    for (double *last = corners->points; *last < range.max; last++) {
        if (corners->count++ == MOST_CORNERS)
            return false;
        last[1] = lesser(axis_next_knot(axis, *last, &(int){0}), range.max);
        corners->widest_gap = greater(last[1] - *last, corners->widest_gap);
    }
    return isfinite(range.max - range.min);
}

/* Between corners, it leaves the straight line by at most an eighth of its curvature times the gap squared.
 */
static double bow_at(const Lookup *lookup, const Corners *corners, const double *point) {
    const int n = lookup->table->dimensions;
    double storage[MAX_TABLE_AXES + MOST_PARTIALS][LANE_BLOCK], *rows[MAX_TABLE_AXES + MOST_PARTIALS],
        bow = 0;
    rows_list(rows, *storage, MAX_TABLE_AXES + MOST_PARTIALS, LANE_BLOCK);
    for (int a = 0; a < n; a++)
        row_fill(rows[a], LANE_BLOCK, point[a]);
    (*SIMD_SELECT(lookup_run))(&(Lookup){lookup->table, 2, lookup->rounding}, rows, rows + n, LANE_BLOCK);
    for (int a = 0; a < n; a++)
        bow += fabs(*rows[n + lookup_second(n, a, a)]) * square(corners[a].widest_gap) / 8;
    return n * bow; /* with a margin for the curvature's own bow along the other axes */
}

Interval table_enclose(const Lookup *lookup, const Interval *box) {
    const LookupTable *table = lookup->table;
    Corners corners[MAX_TABLE_AXES];
    int count = 1;
    for (int a = 0; a < table->dimensions; count *= corners[a++].count)
        if (!list_corners(&table->axes[a], box[a], &corners[a]))
            return (Interval){-INFINITY, INFINITY};
    Interval range = {INFINITY, -INFINITY};
    double bow = 0;
    for (int i = 0; i < count; i++) {
        double point[MAX_TABLE_AXES], value;
        for (int a = 0, rest = i; a < table->dimensions; rest /= corners[a++].count)
            point[a] = corners[a].points[rest % corners[a].count];
        (*SIMD_SELECT(lookup_point))(lookup, point, &value);
        range = interval_including(range, value);
        if (count > 1 && table->interpolation == INTERPOLATION_CUBIC)
            bow = greater(bow_at(lookup, corners, point), bow);
    }
    return (Interval){range.min - bow, range.max + bow};
}

double table_height(const LookupTable *table) {
    Interval range = {INFINITY, -INFINITY};
    for (int i = 0; i < table->size; i += coefficients_per_point(table))
        range = interval_including(range, table->coefficients[i]);
    return range.max - range.min;
}

/* The jump in the highest derivative is one in the slope of the values or, for a spline, of their curvatures.
 */
bool table_is_abrupt(const LookupTable *table, int a, int knot, double reach, double height) {
    const Axis *axis = &table->axes[a];
    const int last = axis->count - 1, stride = axis->stride;
    const bool cubic = table->interpolation == INTERPOLATION_CUBIC,
               held = table->interpolation == INTERPOLATION_ZERO;
    if (!axis->periodic && (knot == 0 || knot == last))
        return held ? knot == last : cubic;
    const int before = (knot + last - 1) % last, after = knot % last;
    const double left = axis->knots[before + 1] - axis->knots[before],
                 right = axis->knots[after + 1] - axis->knots[after];
    for (int block = 0; block < table->size; block += axis->count * stride)
        for (int line = block; line < block + stride; line += coefficients_per_point(table)) {
            const double *c = table->coefficients + line + (cubic ? 1 << a : 0),
                         *earlier = c + (size_t)before * stride, *later = c + (size_t)after * stride;
            const double turn = (later[stride] - *later) / right - (earlier[stride] - *earlier) / left;
            if (held ? *earlier != *later
                     : fabs(turn) * reach * (cubic ? square(reach) / 6 : 1) > SLIGHT * height)
                return true;
        }
    return false;
}
