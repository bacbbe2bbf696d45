/* The linear state-space model: as a kind of its own, and as the baseline of the others. */
#pragma once

#include "train/learner.h"

extern const Learner LINEAR_LEARNER;

/* Per channel of the fit's records: the best linear model's fit, in per cent. NULL if there is none. */
NamedValue *baseline_percent(Arena *arena, const FitResult *fit, const Monitor *monitor);
