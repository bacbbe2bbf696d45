/* The first estimate of each state's and control's scale, from a guess, the bounds, the dynamics and the
 * cost. */
#pragma once

#include "nlp/evaluate.h"

/* Sets the program's `first_scales` and `pushes`. It needs the derivatives at `w`, of the cost alone. */
void first_scales_estimate(Arena *arena, const Nlp *nlp, const double *w);
