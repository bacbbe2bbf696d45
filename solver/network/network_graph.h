/* A network's outputs as expressions, so that costs and constraints can be made of them. */
#pragma once

#include "expr/graph.h"
#include "network/network.h"

/* What an input is in z, before its offset and scale. */
Node network_warp(const Network *network, Graph *graph, int input, Node value);

/* So many of the numbers that the network computes, from `first` on. `inputs` has a node per item of z, in
 * the variables' own units. `weights` has one per weight, in the order of network_get_weights(); or it is
 * NULL, and they are constants. */
void network_expand(const Network *network, Graph *graph, const Node *inputs, const Node *weights, int first,
                    int count, Node *results);
