/* What a fit left open about its model: a normal distribution around it. posterior/draws.h samples that. */
#pragma once

#include "network/network.h"

enum { MAX_DIRECTIONS = 64 };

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

    /* Of a network, whose covariance is the sum of these rows' outer products. Each has a part per rate and
     * output, in its own units: the changes in what multiplies the last layer's inputs, in the constant, and
     * in what multiplies [states, controls, inputs] - input_offset if there is a linear part. */
    float *directions;
    int direction_count;
} Uncertainty;

static inline int network_last_inputs(const Network *network) {
    return network->layer_count ? network->layers[network->layer_count - 1].inputs : 0;
}

/* The length of one part of a direction. */
static inline int network_feature_count(const Network *network) {
    return network_last_inputs(network) + 1 + (network->linear ? network_width(network) : 0);
}
