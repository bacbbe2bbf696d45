/* Automatic relevance determination: a prior that lets noisy data show which rates are nearly linear, and
 * which inputs the others bend in. */
#pragma once

#include "network/network.h"

/* Both of these change a prior that has a mean and a factor on its precision for each weight. */

/* Leaves the linear part nearly free, so that the layers have only the rest to explain. */
void relevance_free_linear(const Network *network, double *factors);

/* For a network that was fitted before. The weights from each input, and those to each rate, become a group
 * with mean 0, and with a precision that is the higher the smaller they are now. `usual` is the precision
 * that a factor of 1 stands for. */
void relevance_shrink_groups(const Network *network, double usual, double *means, double *factors);
