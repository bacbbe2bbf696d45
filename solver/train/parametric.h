/* Fitting a system's parameters: from the guess, and from random starts if that fits badly. */
#pragma once

#include "train/learner.h"

extern const Learner PARAMETRIC_LEARNER;

/* Goes on from an earlier fit of the same request, on records that may have other measurements, holds or
 * trajectories. It tests the declared starts again, but tries no other guess. A `trial` takes the errors to
 * be white, and has no `noise`. */
bool parametric_refit(Arena *arena, const TrainRequest *request, const Records *records,
                      const Monitor *monitor, const FitResult *earlier, bool trial, FitResult *result);
