/* The history of a training's losses, in memory of a fixed size. */
#pragma once

enum { CURVE_POINTS = 1000 };

/* Losses are an Estimate's, on windows of that length. */
typedef struct {
    int iteration, window;
    double training, validation; /* the latter is NAN where no data was held back */
} LossPoint;

typedef struct {
    LossPoint points[CURVE_POINTS];
    int count;
} LossCurve;

/* A full curve first drops every second point. Without a curve, nothing happens. */
void curve_add(LossCurve *curve, LossPoint point);
/* Adds the points of a training that began after some `iterations`. */
void curve_append(LossCurve *curve, const LossCurve *later, int iterations);
