/* How much uncertainty the process noise adds over a step. */
#pragma once

#include "filter/process_model.h"

enum { DRIFT_MATRICES = 3 };

/* `rates` is the covariance per unit time, and `unknowns` the point that the step ends at. `scratch` has room
 * for so many matrices. */
void drift_covariance(const ProcessModel *process, const double *rates, const double *unknowns, Interval step,
                      double *covariance, double *scratch);
