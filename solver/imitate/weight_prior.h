/* The prior on what is learned, as the quadratic that stands for it in one step of the fit.
 *
 * Demonstrations have no known level of error. So the prior is charged as a share of the present cost, which
 * amounts to adding it to the cost's logarithm. */
#pragma once

#include "imitate/learned_model.h"

/* Writes a weight and a mean per item of the learned vector. `start` is that vector as the stage began. */
void weight_prior(const LearnedModel *learned, const double *start, double cost, double *weights,
                  double *means);
