/* The linear state-space model: as a kind of its own, and as the baseline of the others. */
#pragma once

#include "train/learner.h"

extern const Learner LINEAR_LEARNER;

/* Per channel: the best linear model's fit, in per cent, from its errors if those are not NULL. NULL if there
 * is no such model. */
NamedValue *baseline_percent(Arena *arena, const Records *records, const double *rmse,
                             const Monitor *monitor);
