/* Along one axis, a table is a weighted sum of the few coefficients near the point. */
#pragma once

#include "base/simd.h"
#include "table/table.h"

enum { MOST_TAPS = 4 };

typedef struct {
    int offsets[MOST_TAPS];       /* among the coefficients */
    double weights[3][MOST_TAPS]; /* in the value, and in its first and second derivatives */
} Taps;

/* Each takes a wrapped point, and its cell. */

ALWAYS_INLINE Taps held_taps(const Axis *axis, double x, int cell) {
    const int knot = cell + (x >= axis->knots[cell + 1] && !axis->periodic);
    return (Taps){{knot * axis->stride}, {{x == x ? 1 : NAN}}};
}

ALWAYS_INLINE Taps linear_taps(const Axis *axis, double x, int cell) {
    const double left = axis->knots[cell], length = axis->knots[cell + 1] - left, b = (x - left) / length;
    return (Taps){{cell * axis->stride, (cell + 1) * axis->stride}, {{1 - b, b}, {-1 / length, 1 / length}}};
}

/* `bit` leads from a coefficient to its second derivative along this axis. */
ALWAYS_INLINE Taps cubic_taps(const Axis *axis, double x, int cell, int bit) {
    const double left = axis->knots[cell], length = axis->knots[cell + 1] - left, rate = 1 / length;
    const double along = (x - left) * rate, b = clamp(along, 0, 1), a = 1 - b, beyond = along - b;
    const double sixth = length * (1. / 6), slope_a = (1 - 3 * a * a) * sixth,
                 slope_b = (3 * b * b - 1) * sixth;
    const int first = cell * axis->stride, second = first + axis->stride;
    return (Taps){{first, second, first + bit, second + bit},
                  {{1 - along, along, length * ((a * a - 1) * a * sixth + beyond * slope_a),
                    length * ((b * b - 1) * b * sixth + beyond * slope_b)},
                   {-rate, rate, slope_a, slope_b},
                   {0, 0, a, b}}};
}

/* A linear table's, with each corner |d| rounded to sqrt(d^2 + width^2). The change fades out towards the
 * neighbouring knots. */
Taps rounded_taps(const Axis *axis, double x, int cell, double rounding);

/* From 0 to 1 past a knot, with its two derivatives: the integral of the quadratic B-spline on the middles of
 * the four cells round it, drawn in by `spread`. It is a sum of cubes, counted from the nearer end. */
ALWAYS_INLINE void find_rise(const double *knots, int knot, double spread, double x, double *rise) {
    const double at = knots[knot], before = knots[knot - 1] - at, after = knots[knot + 1] - at;
    const double p0 = (knots[knot - 2] - at + before) / 2, p1 = before / 2, p2 = after / 2,
                 p3 = (knots[knot + 2] - at + after) / 2;
    const double rate = spread > 0 ? 1 / spread : 0, sharp = x >= at ? p3 : p0;
    /* Among uneven cells a narrow rise is moved to centre on its knot, as far as it then stays within them.
     */
    const double shift = (1 - spread) * clamp((p0 + p1 + p2 + p3) / 4, -p3 * rate, -p0 * rate);
    const double z = spread > 0 ? clamp((x - at) * rate + shift, p0, p3) : sharp, late = z > p2 ? 1 : 0;
    const double d = z > p2 ? z - p3 : z - p0, e = (1 - late) * greater(z - p1, 0);
    const double a = 1 / ((p3 - p0) * (z > p2 ? (p3 - p1) * (p3 - p2) : (p1 - p0) * (p2 - p0))),
                 b = 1 / ((p0 - p1) * (p2 - p1) * (p3 - p1));
    rise[0] = late + a * d * d * d + b * e * e * e;
    rise[1] = 3 * rate * (a * d * d + b * e * e);
    rise[2] = 6 * rate * rate * (a * d + b * e);
}

/* A held table's, with each step spread into a rise. With a `spread` of 1, that makes the cubic B-spline
 * whose knots are the middles of the cells: it never overshoots, and makes even stairs a straight line. Only
 * the nearest knot and its two neighbours can be rising at a point. */
ALWAYS_INLINE Taps spread_taps(const Axis *axis, double x, int cell) {
    const double *knots = axis->padded;
    const int nearest = cell + (2 * x > knots[cell] + knots[cell + 1]);
    Taps taps = {{axis->offsets[nearest - 2]}, {{x == x ? 1 : NAN}}};
    UNROLLED
    for (int i = 0; i < 3; i++) {
        double rise[3];
        find_rise(knots, nearest - 1 + i, axis->spread, x, rise);
        taps.offsets[i + 1] = axis->offsets[nearest - 1 + i];
        UNROLLED
        for (int order = 0; order < 3; order++) {
            taps.weights[order][i] -= rise[order];
            taps.weights[order][i + 1] = rise[order];
        }
    }
    return taps;
}
