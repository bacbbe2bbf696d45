/* Where to start fitting dead times. A dead time that is off by more than the input's steps are long leaves
 * the fit no slope to follow, so others are tried: first the lags at which the delayed signal best explains
 * each measurement, and then a ladder over all that the data could show. */
#pragma once

#include "fit/fit.h"

typedef struct {
    /* Fits from some parameters, and keeps the result in `best` if it is better. True if that is good enough.
     */
    bool (*try_start)(void *context, const double *start);
    void *context;
    const Estimate *best;
} StartTrial;

/* The fitter's flow has moving edges. */
void dead_time_scan(Arena *arena, const Fitter *fitter, const double *guess, StartTrial trial);
