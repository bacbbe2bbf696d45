/* A Kalman filter's noise levels: those that were given, else those that a fit found, else defaults. */
#pragma once

#include "filter/kalman.h"

/* `first` is where the states are thought to start, and `scales` how large each channel is; the default
 * noises are fractions of those. */
Kalman kalman_create(Arena *arena, const ProcessModel *process, const EstimatorSpec *spec,
                     const double *first, const double *scales, double horizon);
