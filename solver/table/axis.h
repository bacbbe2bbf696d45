/* One axis of a table: its knots, and finding the cell that holds a point in constant time. */
#pragma once

#include "base/arena.h"
#include "base/numbers.h"

enum { AXIS_PADDING = 3 };

typedef struct {
    const double *knots; /* rising */
    int count;
    bool periodic;
    int stride;       /* between neighbouring knots, among the table's coefficients */
    double density;   /* of the buckets, which are equal and as many as the cells */
    const int *cells; /* per bucket, the first cell that it may overlap; and then the last cell */
    /* Only of a held table whose steps are spread: see spread_taps(). */
    double spread;
    const double *padded; /* the knots, with AXIS_PADDING more before the first and after the last */
    const int *offsets;   /* of the value that holds from each of those on */
} Axis;

Axis axis_create(Arena *arena, const double *knots, int count, bool periodic);
/* By a fraction from 0, which leaves the steps sharp, to 1. */
void axis_spread(Arena *arena, Axis *axis, double spread);

/* The first knot after x, counting those of every period, or infinity. Its number goes in `index`. */
double axis_next_knot(const Axis *axis, double x, int *index);

static inline double axis_length(const Axis *axis) {
    return axis->knots[axis->count - 1] - axis->knots[0];
}

/* The same point in the first period. */
static inline double axis_wrap(const Axis *axis, double x) {
    if (!axis->periodic)
        return x;
    const double period = axis_length(axis);
    return greater(axis->knots[0], x - period * floor((x - axis->knots[0]) / period));
}

static inline int axis_bucket(const Axis *axis, double x) {
    return clamp_to_int((x - axis->knots[0]) * axis->density, 0, axis->count - 2);
}

/* The cell from knot i up to knot i + 1. The first and the last take in all that lies beyond them. */
static inline int axis_cell(const Axis *axis, double x) {
    const int bucket = axis_bucket(axis, x);
    int cell = axis->cells[bucket];
    for (int left = axis->cells[bucket + 1] - cell; left > 0; left /= 2) {
        const int half = (left + 1) / 2;
        cell += x >= axis->knots[cell + half] ? half : 0;
    }
    return cell;
}
