/* Unknown functions are first fitted as straight lines, which show where their networks belong. */
#pragma once

#include "learner/request.h"

/* A copy in which blank functions are straight lines, tables are held, and other functions are left out. A
 * line that is 0 starts at `constant` instead. */
const TrainRequest *request_for_lines(Arena *arena, const TrainRequest *request, double constant);
/* A copy that starts from a model which that gave: with its blank functions spread over their arguments along
 * a path, and with a prior. `sizes` are as function_prior_sizes() gives them. */
TrainRequest *request_after_lines(Arena *arena, const TrainRequest *request, const Model *lines,
                                  const Records *records, const double *path, const double *sizes);
