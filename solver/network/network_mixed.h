/* A network's mixed second derivatives: in its weights, and along one direction of its inputs. */
#pragma once

#include "base/rows.h"
#include "network/network.h"

typedef struct NetworkMixed NetworkMixed;

/* Rows of values, each with its rate of change along some direction. */
typedef struct {
    Rows values, tangents;
} DualRows;

NetworkMixed *network_mixed_create(Arena *arena, const Network *network, int lanes);

/* For each lane, adds to `gradient` the weights' gradient of the tangent of adjoints * network(inputs). It
 * has a row of lanes per weight, in the order of network_get_weights(). As in network_map.h, there is no
 * asinh. */
void network_mixed_add(const NetworkMixed *mixed, DualRows inputs, DualRows adjoints, double *gradient);
