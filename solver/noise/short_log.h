/* The covariance of parameters that were fitted by least squares to a log too short to tell its kind of
 * noise.
 *
 * The parameters absorb most of a disturbance there, so the likeliest noise is white even where the true one
 * is not. Instead several mixes of noise are averaged, each by its restricted likelihood: with the parameters
 * and the noise's overall size integrated out. */
#pragma once

#include "noise/level_guess.h"

typedef struct {
    const Flow *flow;
    const Estimate *estimate;
    Windows stretches;
    LevelGuess guess;
    double freedom; /* measurements, less the unknowns that they settle */
} ShortLog;

/* The covariance is as in fit/uncertainty.h. Returns how many times larger a variance typically is than under
 * white noise, also where that has none; NAN if the filter cannot run. */
double short_log_covariance(Arena *arena, ShortLog data, const Monitor *monitor, double *covariance);
