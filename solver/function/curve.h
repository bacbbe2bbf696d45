/* A learned function at many points. */
#pragma once

#include "base/dense_matrix.h"
#include "base/monitor.h"
#include "function/learned.h"

/* `points` has a row for each, and a column per argument. The result has a row for each too: the value, and
 * then its derivatives in the function's first `weights` weights. NaN from when the monitor says to stop. */
DenseMatrix curve_evaluate(Arena *arena, const LearnedFunction *function, DenseMatrix points, int weights,
                           const Monitor *monitor);
