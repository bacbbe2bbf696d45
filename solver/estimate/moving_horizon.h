/* Moving-horizon estimation: the most likely motion over the latest steps, within bounds, by the
 * interior-point method. It follows a Kalman filter, which finds the integration and the process noise for
 * each step, passes over outliers, and goes on from each solution. */
#pragma once

#include "estimate/stage_map.h"
#include "filter/kalman.h"
#include "nlp/solve.h"

typedef struct MovingHorizon {
    Window window;
    StageMap *stage;
    Program *program;
    Nlp *nlp;
    NlpPoint point;
    NlpOutcome outcome; /* of the latest solve */
    const Monitor *outer;
    Monitor monitor; /* that one, with an earlier deadline during a solve and none otherwise */
    Arena *arena;    /* with room for a solve */
    OldestStep oldest;
    double *scratch;
} MovingHorizon;

/* A generous bound on the bytes of one. */
double moving_horizon_most_bytes(const System *system, int unknowns, int length);
MovingHorizon *moving_horizon_create(Arena *arena, const Kalman *filter, int length, const Monitor *monitor);

/* Empties the window, so that the filter's belief stands for all the past. */
static inline void moving_horizon_forget(MovingHorizon *horizon) {
    horizon->window.count = 0;
}

/* In place of kalman_predict() and kalman_measure(). */
void moving_horizon_predict(MovingHorizon *horizon, Kalman *filter, double from, double to);
void moving_horizon_measure(MovingHorizon *horizon, Kalman *filter, const double *measurements, double time);
