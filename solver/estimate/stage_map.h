/* A stage of the moving horizon's program. Its states z are the process's unknowns, and its controls w the
 * process noise in units of its deviation:
 *
 *   z' = F(z) + L w       cost = (|w|^2 + |(h(z) - y) / noise|^2) / 2
 *
 * Stage k leads to the window's step k, and has the measurements y of the step before. So stage 0, whose z is
 * the arrival's mean, prices the arrival as any other stage does its noise. No covariance is inverted, and
 * any may be singular. The Hessian is Gauss-Newton's. */
#pragma once

#include "estimate/replay.h"

typedef struct {
    Map map;
    const Window *window;
    const double *noise; /* per channel */
    Replay replay;
    Rows roots;             /* L's lower triangle, by rows */
    Rows measured, weights; /* per channel; both 0 where there is no measurement */
    bool *used;             /* per channel: some lane has one */
    bool senses;            /* some output is used */
    Rows readings;          /* the results of the process's sensors */
    double *residual;       /* of one channel, weighted */
    Rows slopes;            /* likewise, its derivatives that are not zero */
} StageMap;

StageMap *stage_map_create(Arena *arena, const Window *window, const double *noise, const Monitor *monitor);
/* Call whenever the window has changed. */
void stage_map_load(StageMap *stage);

/* Linearises the model at the oldest step's unknowns. Writes the value that each channel should have and a
 * row of its derivatives, and likewise for the next step's unknowns. */
typedef struct {
    double *expected, *sensitivity, *next, *transition;
} OldestStep;
void stage_map_linearize_oldest(const StageMap *stage, OldestStep oldest);
