/* A network's trainable numbers as one vector. The order is each layer's weights and bias, then the linear
 * part if there is one. */
#pragma once

#include "base/arena.h"
#include "network/network.h"

int network_weight_count(const Network *network);
/* How many of those are the linear part's. */
int network_linear_count(const Network *network);
void network_get_weights(const Network *network, double *weights);
void network_set_weights(const Network *network, const double *weights);

/* The copy has weights of its own, and shares all else. */
Network network_copy(Arena *arena, const Network *source);

/* Takes over the offsets and scales of `like`, and changes the weights so that the network computes what it
 * did. It must have a linear part, and no activation in its last layer. */
void network_rescale(Network *network, const Network *like);
