/* A network's gradient in its weights, lane by lane, in the order of network_get_weights(). */
#pragma once

#include "expr/pullback.h"
#include "network/network.h"

/* Differentiates sums over several points, such as the stages of a Runge-Kutta step. Its rows hold `parts`
 * runs of `lanes`, and lane k of every run goes into sum k. */
typedef struct WeightGradient WeightGradient;

WeightGradient *weight_gradient_create(Arena *arena, const Network *network, int parts, int most_lanes);
/* Runs the network forwards, once for any number of the calls below. */
void weight_gradient_load(WeightGradient *gradient, Rows inputs, int lanes);
/* For each lane k, writes the gradient of its sum of adjoints times outputs to result + k * stride. */
void weight_gradient_pull_back(const WeightGradient *gradient, Rows adjoints, double *result, size_t stride);

/* How a Pullback reaches the weights of a network's map. */
extern const WeightRules NETWORK_RULES;
