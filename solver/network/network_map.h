/* A network as a map, from [states, controls, inputs] to its outputs, without the asinh transform. */
#pragma once

#include "expr/map.h"
#include "network/network.h"

/* The map reads the network's numbers each time it runs, so they may change between runs. */
Map *network_map(Arena *arena, const Network *network, int variables, int order);

/* The network whose values a kernel computes, or NULL if it does something else. */
const Network *network_of_kernel(Kernel kernel);
