/* A network's trainable numbers as one vector, and derivatives in them. The order is each layer's weights and
 * bias, then the linear part if there is one. */
#pragma once

#include "base/rows.h"
#include "model/network.h"

int network_weight_count(const Network *network);
void network_get_weights(const Network *network, double *weights);
void network_set_weights(const Network *network, const double *weights);

/* Gives each layer zeroed weights and biases. */
void network_allocate(Arena *arena, Network *network);
/* The copy has weights of its own, and shares all else. */
Network network_copy(Arena *arena, const Network *source);

/* Takes over the offsets and scales of `like`, and changes the weights so that the network computes what it
 * did. It must have a linear part, and no activation in its last layer. */
void network_rescale(Network *network, const Network *like);

/* Differentiates sums over several points, such as the stages of a Runge-Kutta step. Its rows hold `parts`
 * runs of `lanes`, and lane k of every run goes into sum k. */
typedef struct WeightGradient WeightGradient;

WeightGradient *weight_gradient_create(Arena *arena, const Network *network, int parts, int most_lanes);
/* Runs the network forwards, once for any number of the calls below. */
void weight_gradient_load(WeightGradient *gradient, Rows inputs, int lanes);
/* For each lane k, writes the gradient of its sum of adjoints times outputs to result + k * stride. */
void weight_gradient_pull_back(const WeightGradient *gradient, Rows adjoints, double *result, size_t stride);
