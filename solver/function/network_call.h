/* A network with one output as a node of a graph, which runs the network's own passes. */
#pragma once

#include "expr/graph.h"
#include "network/network.h"

/* Its results are the value, the gradient and the Hessian, as for a table. The network must last. */
const Routine *network_routine(Arena *arena, const Network *network);
