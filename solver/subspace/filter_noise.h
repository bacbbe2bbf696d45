/* The noise levels under which a Kalman filter on a linear model finds its free run's errors likeliest. */
#pragma once

#include "base/dense_matrix.h"
#include "subspace/drive.h"
#include "subspace/state_space.h"

/* `errors` are those of modal_run_errors(), and `step` takes the model's states over one interval. The states
 * have unit variance, and share one level. */
void filter_noise_fit(Arena *arena, const Drive *drive, const double *errors, DenseMatrix step,
                      StateSpace *model);
