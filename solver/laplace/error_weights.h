/* How much each of a run's errors tells, where they may be correlated. */
#pragma once

#include "fit/rollout.h"

/* Writes, per error, one over its effective standard deviation. Each stands for `thinning` of the data's.
 *
 * Smooth errors may be noise, which more data averages out, or the model's misfit, which it does not. They
 * are taken for misfit, and count as only `terms` independent errors, however many there are. A model with so
 * many terms is then as uncertain as it is wrong. */
void error_weights(Arena *arena, const Rollout *rollout, double thinning, int terms, double *weights);
