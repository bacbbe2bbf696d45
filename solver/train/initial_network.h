/* The network that a training starts from. */
#pragma once

#include "data/records.h"
#include "learner/request.h"

/* The layers of the request, or of its start_from, with no weights or scaling yet. */
Network initial_network_shape(Arena *arena, const TrainRequest *request, const Records *records);

/* Those layers scaled to the data: with random weights, or computing exactly what start_from does. */
Network initial_network(Arena *arena, const TrainRequest *request, const Records *records, uint64_t seed);

/* The centre of the prior on a network's weights: its initial ones, if its seed is known. */
double *initial_weights(Arena *arena, const Network *network, const Records *records);
