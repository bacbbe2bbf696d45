#include "table/axis.h"

Axis axis_create(Arena *arena, const double *knots, int count, bool periodic) {
    int *cells = RESERVE(arena, int, count);
    Axis axis = {knots, count, periodic, .cells = cells};
    axis.density = (count - 1) / axis_length(&axis);
    for (int bucket = 0, cell = 0; bucket < count; bucket++) {
        while (cell < count - 2 && axis_bucket(&axis, knots[cell + 1]) < bucket)
            cell++;
        cells[bucket] = cell;
    }
    return axis;
}

double axis_next_knot(const Axis *axis, double x, int *index) {
    const double wrapped = axis_wrap(axis, x);
    *index = wrapped < axis->knots[0] ? 0 : axis_cell(axis, wrapped) + 1;
    if (!axis->periodic)
        return axis->knots[*index] > x ? axis->knots[*index] : INFINITY;
    double shift = x - wrapped;
    /* Rounding may put x on the knot that seemed to be next. */
    for (int tries = 0; tries < 2 && !(axis->knots[*index] + shift > x); tries++)
        if (++*index == axis->count) {
            *index = 1;
            shift += axis_length(axis);
        }
    return axis->knots[*index] + shift > x ? axis->knots[*index] + shift : INFINITY;
}

/* Past the ends, an axis goes on with its period, or with cells like the last. */
void axis_spread(Arena *arena, Axis *axis, double spread) {
    const int last = axis->count - 1, count = axis->count + 2 * AXIS_PADDING;
    const double *knots = axis->knots;
    double *padded = RESERVE(arena, double, count) + AXIS_PADDING;
    int *offsets = RESERVE(arena, int, count) + AXIS_PADDING;
    for (int i = -AXIS_PADDING; i <= last + AXIS_PADDING; i++) {
        const int turns = (i + AXIS_PADDING * last) / last - AXIS_PADDING,
                  own = axis->periodic ? i - turns * last : max_int(0, min_int(i, last));
        const double end_cell = i < 0 ? knots[1] - knots[0] : knots[last] - knots[last - 1];
        padded[i] = knots[own] + (axis->periodic ? turns * axis_length(axis) : (i - own) * end_cell);
        offsets[i] = own * axis->stride;
    }
    axis->spread = spread;
    axis->padded = padded;
    axis->offsets = offsets;
}
