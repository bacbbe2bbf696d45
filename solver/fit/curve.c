#include "fit/curve.h"

void curve_add(LossCurve *curve, LossPoint point) {
    if (!curve)
        return;
    if (curve->count == CURVE_POINTS) {
        curve->count /= 2;
        for (int i = 0; i < curve->count; i++)
            curve->points[i] = curve->points[2 * i];
    }
    curve->points[curve->count++] = point;
}

void curve_append(LossCurve *curve, const LossCurve *later, int iterations) {
    for (int i = 0; i < later->count; i++) {
        LossPoint point = later->points[i];
        point.iteration += iterations;
        curve_add(curve, point);
    }
}
