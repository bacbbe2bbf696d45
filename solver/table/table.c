#include "table/table.h"

#include "table/spline.h"

/* Of the largest value. The ends of a computed period, such as sin(0) and sin(2 pi), differ by rounding. */
static const double SAME_ENDS = 1e-9;

static bool check_axis(const double *knots, int count, Error *error) {
    if (count < 2)
        return error_set(error, ERROR_INVALID, "an axis needs at least two knots");
    for (int i = 1; i < count; i++)
        if (!(knots[i] > knots[i - 1])) {
            error_set(error, ERROR_INVALID, "an axis must rise from knot to knot, but %g follows %g",
                      knots[i], knots[i - 1]);
            return error_in_item(error, i);
        }
    const double length = knots[count - 1] - knots[0];
    return isfinite(length + count / length) ||
           error_set(error, ERROR_INVALID, "the axis is too long or too short to compute with; scale it");
}

static bool error_at_value(const TableSpec *spec, int index, Error *error) {
    for (int a = spec->dimensions - 1; a >= 0; index /= spec->counts[a--])
        error_in_item(error, index % spec->counts[a]);
    return error_in_field(error, "values");
}

static bool check_period(const TableSpec *spec, int size, int axis, int stride, Error *error) {
    double largest = 0;
    for (int i = 0; i < size; i++)
        largest = greater(fabs(spec->values[i]), largest);
    const int last = (spec->counts[axis] - 1) * stride;
    for (int block = 0; block < size; block += last + stride)
        for (int i = block; i < block + stride; i++)
            if (fabs(spec->values[i + last] - spec->values[i]) > SAME_ENDS * largest) {
                error_set(error, ERROR_INVALID,
                          "a period runs from the first knot to the last, so their values must be the same, "
                          "not %g and %g",
                          spec->values[i], spec->values[i + last]);
                return error_at_value(spec, i + last, error);
            }
    return true;
}

const LookupTable *table_build(Arena *arena, const TableSpec *spec, Error *error) {
    LookupTable *table = NEW(arena, LookupTable, 1);
    *table = (LookupTable){spec->dimensions, spec->interpolation, .coefficients = spec->values, .size = 1};
    for (int a = 0; a < spec->dimensions; a++)
        if (!check_axis(spec->knots[a], spec->counts[a], error)) {
            error_in_item(error, a);
            error_in_field(error, "axes");
            return NULL;
        }
    for (int a = spec->dimensions - 1; a >= 0; a--) {
        table->axes[a] = axis_create(arena, spec->knots[a], spec->counts[a], spec->periodic[a]);
        table->axes[a].stride = table->size;
        table->size *= spec->counts[a];
    }
    for (int a = 0; a < spec->dimensions && spec->interpolation != INTERPOLATION_ZERO; a++)
        if (spec->periodic[a] && !check_period(spec, table->size, a, table->axes[a].stride, error))
            return NULL;
    if (spec->interpolation == INTERPOLATION_CUBIC) {
        table->coefficients = spline_fit(arena, table->axes, spec->dimensions, spec->values, table->size);
        table->size <<= spec->dimensions;
    }
    return table;
}

TableSpec table_grid(const LookupTable *table) {
    TableSpec spec = {table->dimensions, .interpolation = table->interpolation};
    for (int a = 0; a < table->dimensions; a++) {
        spec.knots[a] = table->axes[a].knots;
        spec.counts[a] = table->axes[a].count;
        spec.periodic[a] = table->axes[a].periodic;
    }
    return spec;
}
