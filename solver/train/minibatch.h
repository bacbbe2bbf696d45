/* Fitting a network by first-order updates on random windows. An update costs only a multiple of the weights,
 * so this suits networks that are too large for Levenberg-Marquardt. */
#pragma once

#include "fit/fit.h"
#include "learner/request.h"
#include "optimize/descent.h"

typedef struct {
    DescentRule rule;
    MinibatchOptions options;
    double progress[2]; /* the fractions of the updates that are done, before and after */
    uint64_t seed;
} MinibatchSchedule;

/* The fitter's flow learns the model's weights. False if the estimate blows up on the windows. */
bool minibatch_run(Arena *arena, Fitter *fitter, const Model *model, MinibatchSchedule schedule,
                   Estimate *estimate);

/* Allocates as a round of updates and its evaluation would. */
void minibatch_dry_run(Arena *arena, const Records *records, const Model *model, MinibatchOptions options,
                       Estimate *estimate);
