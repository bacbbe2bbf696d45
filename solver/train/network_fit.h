/* Fitting a network so that it predicts data that it has not seen.
 *
 * Part of the data is held back at first. It decides when to stop, and then the network is finished on all
 * the data. */
#pragma once

#include "learner/learner.h"

/* As a learner's fit(). The request's optimizer is not OPTIMIZER_AUTO. */
bool network_fit(Arena *arena, const TrainRequest *request, const Records *records, const Monitor *monitor,
                 FitResult *result);
