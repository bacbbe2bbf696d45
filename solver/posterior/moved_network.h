/* A network with its weights changed to first order. */
#pragma once

#include "base/arena.h"
#include "network/network.h"

/* It computes f + J change, where J is the Jacobian of this network's f in its last `count` weights, laid out
 * as in model/uncertainty.h. If those include hidden layers, it has these twice. */
Network network_moved(Arena *arena, const Network *network, const double *change, int count);

/* What one such weight is, in the units of a change: 1 but for a linear model. */
double network_change_unit(const Network *network, int index);
