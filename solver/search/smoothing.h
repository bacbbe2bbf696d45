/* An optimum often sits on a kink of abs, min or max, where Newton's method cannot settle. This solves the
 * problem with its kinks rounded off instead, ever more tightly, each time from the last solution. */
#pragma once

#include "nlp/solve.h"
#include "transcribe/shooting.h"

/* Solves one of those problems from `start`, to no finer a tolerance. If it can, it replaces the point. */
typedef bool SmoothedSolve(void *context, const Shooting *smoothed, const NlpPoint *start, double tolerance);

/* Whether it came to kinks so sharp that the rounding is negligible. A warm point skips the widest. */
bool smoothing_solve(Arena *arena, const Shooting *shooting, NlpPoint *point, SmoothedSolve *solve,
                     void *context);
