/* Saying which expression of a system is not finite at a point, and why. */
#pragma once

#include "model/system.h"

/* `point` has a value per symbol. Returns a sentence such as "the running cost is not finite at t = 0, where
 * x = 1: it takes the log of -2", or NULL if all is finite there. `with_dynamics` is false where a network
 * replaces them; at the `end`, only the terminal cost and the constraints count. */
const char *system_explain_undefined(Arena *arena, const System *system, const double *point,
                                     bool with_dynamics, bool end);

/* For a motion that was fine at the point `earlier`, and can get no further than `point`: names an algebraic
 * variable that has grown without bound, or that has no value within `span` from there. Else NULL. */
const char *system_explain_singular(Arena *arena, const System *system, const double *earlier,
                                    const double *point, double span);
