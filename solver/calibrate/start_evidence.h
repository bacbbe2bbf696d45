/* The evidence against each declared start, by a likelihood ratio in the model as linearised at an estimate.
 */
#pragma once

#include "fit/fit.h"

/* Writes it per trajectory and state; see start_test.h. `known` is what the estimate was fitted under. A
 * `lenient` test takes the errors to be independent, and the trajectories' parameters alike. Returns how many
 * errors count as one independent error, or NAN if the model blows up or the monitor stops it. */
double start_evidence(Arena *arena, const Fitter *fitter, const Estimate *estimate, const bool *known,
                      bool lenient, double *evidence);
