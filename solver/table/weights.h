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
