/* Fitting a network that starts from the best linear models: for a bare log, and for hidden states. */
#pragma once

#include "learner/learner.h"

/* Not where the network adds to equations, continues another, or is measured through expressions; and not if
 * all its states are measured, which show their rates directly. */
bool from_linear_applies(Arena *arena, const TrainRequest *request, const Records *records);

/* As a learner's fit(). The request's optimizer is not OPTIMIZER_AUTO. */
bool from_linear_fit(Arena *arena, const TrainRequest *request, const Records *records,
                     const Monitor *monitor, FitResult *result);
