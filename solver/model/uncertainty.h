/* What a fit left open about its model: a normal distribution around it. posterior/draws.h samples that. */
#pragma once

#include "network/network.h"

enum { MAX_DIRECTIONS = 64 };
/* Of a parameter's max over its min, from which it is fitted and drawn in its logarithm; a round choice. One
 * that may be 0 is not, since its optimum may be there. */
static const double LOGARITHMIC_RANGE = 1e4;
enum { MAX_UNCERTAIN_WEIGHTS = 1500 }; /* of a network whose hidden layers are uncertain too */

typedef struct {
    const char *name;
    double value;
    double min, max; /* infinite when absent */
} UncertainParameter;

typedef struct {
    int count; /* of the numbers that are uncertain; 0 if nothing is known of that */

    /* Of a parametric model. */
    UncertainParameter *parameters;
    double *covariance;

    /* Of a network, whose covariance is the sum of these rows' outer products. They are changes in all its
     * weights or in its last ones, in the order of network_get_weights(). For a linear model they are changes
     * in [A B; C D], unscaled, and then in the rates' and the outputs' offsets. */
    float *directions;
    int direction_count;
} Uncertainty;

/* How many weights its results are linear in: the last layer's and the linear part's. */
static inline int network_last_weights(const Network *network) {
    const int inputs = network->layer_count ? network->layers[network->layer_count - 1].inputs : 0;
    return network_height(network) * (inputs + 1 + (network->linear ? network_width(network) : 0));
}
