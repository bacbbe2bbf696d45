/* A check on the search for a linear model's structure, by free runs into data that a fit has not seen. */
#pragma once

#include "subspace/refine.h"

/* Fits a copy of the model without the last third of each stretch, and returns its error there: the mean over
 * the outputs of their root mean squares. Infinite if too little is held back to tell. */
double held_back_error(Arena *arena, const Excerpt *excerpt, const ModalModel *model,
                       const OutputWeight *weights, RefineLimits limits, const Monitor *monitor);
