/* The uncertainty that a network or a linear model keeps of its training: a Laplace approximation. */
#pragma once

#include "fit/estimate.h"

/* For a model that was fitted to the records. There is none if even its last layer has too many weights, if
 * it blows up, or if time or memory runs out. */
Uncertainty weight_spread(Arena *arena, const Model *model, const Records *records, const Estimate *estimate,
                          const Monitor *monitor);
