#include "network/relevance.h"

#include <cblas.h>

#include "base/numbers.h"
#include "base/rows.h"
#include "network/network_weights.h"

/* Of the linear part's precision. Its weights are then about 2 at most, where a rate that is another state
 * has 1. */
static const double LINEAR_FACTOR = 0.05;
/* The shares of a group that the data is taken to determine. With these, a group of the size that new weights
 * from an input have, or that a curved rate needs, has about the usual precision. */
static const double INPUT_SHARE = 0.5, OUTPUT_SHARE = 0.25;
static const double MOST_FACTOR = 300; /* so that further data can revive a group */

void relevance_free_linear(const Network *network, double *factors) {
    const int count = network_linear_count(network);
    row_fill(factors + network_weight_count(network) - count, count, LINEAR_FACTOR);
}

/* MacKay's update of a precision, but with a fixed count of the weights that the data determines. */
static void shrink_group(const double *weights, int count, int stride, double share, double usual,
                         double *means, double *factors) {
    const double precision = share * count / square(cblas_dnrm2(count, weights, stride));
    for (int i = 0; i < count; i++) {
        means[i * stride] = 0;
        factors[i * stride] = clamp(precision / usual, 1, MOST_FACTOR);
    }
}

void relevance_shrink_groups(const Network *network, double usual, double *means, double *factors) {
    const Layer *first = network->layers, *last = first + network->layer_count - 1;
    if (first == last)
        return;
    for (int i = 0; i < first->inputs; i++)
        shrink_group(first->weights + i, first->outputs, first->inputs, INPUT_SHARE, usual, means + i,
                     factors + i);
    const int start =
        network_weight_count(network) - network_linear_count(network) - last->outputs * (last->inputs + 1);
    for (int i = 0, at = 0; i < last->outputs; i++, at += last->inputs)
        shrink_group(last->weights + at, last->inputs, 1, OUTPUT_SHARE, usual, means + start + at,
                     factors + start + at);
}
