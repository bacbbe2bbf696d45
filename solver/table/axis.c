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
