#include "table/weights.h"

/* What rounding adds to max(d, 0) at a distance from the corner, and its two derivatives in that distance. It
 * is multiplied by (1 - r^3)^3, which is flat to second order both there and at the cell's other end. */
static void round_corner(double distance, double width, double cell, double *change) {
    const double root = sqrt(square(distance) + square(width)),
                 excess = width * width / (root + distance) / 2, slope = -excess / root,
                 bend = square(width / root) / root / 2;
    const double r = lesser(distance / cell, 1), rest = 1 - r * r * r, fade = rest * rest * rest,
                 fade_slope = -9 * square(r * rest) / cell,
                 fade_bend = 18 * r * rest * (3 * r * r * r - rest) / square(cell);
    change[0] = excess * fade;
    change[1] = slope * fade + excess * fade_slope;
    change[2] = bend * fade + 2 * slope * fade_slope + excess * fade_bend;
}

Taps rounded_taps(const Axis *axis, double x, int cell, double rounding) {
    Taps taps = linear_taps(axis, x, cell);
    const int cells = axis->count - 1;
    const double *knots = axis->knots, length = knots[cell + 1] - knots[cell];
    for (int end = 0; end < 2; end++) {
        const int side = 2 * end - 1, beside = (cell + side + cells) % cells;
        if (!axis->periodic && beside != cell + side)
            continue;
        const double other = knots[beside + 1] - knots[beside];
        double change[3];
        round_corner(fabs(x - knots[cell + end]), rounding * lesser(length, other), length, change);
        change[1] *= -side;
        /* The change in slope at that knot is a second difference. */
        taps.offsets[2 + end] = (beside + end) * axis->stride;
        for (int order = 0; order < 3; order++) {
            taps.weights[order][2 + end] = change[order] / other;
            taps.weights[order][end] -= change[order] * (1 / other + 1 / length);
            taps.weights[order][1 - end] += change[order] / length;
        }
    }
    return taps;
}
