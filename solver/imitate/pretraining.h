/* The search for a network that explains demonstrations in which some state is not shown.
 *
 * The fit has many local minima, and a free network that finds one plans little else but what it was shown.
 * So linear models are fitted from many random starts, the best grow hidden layers, and the best of those is
 * kept. All that is done on a coarse grid. */
#pragma once

#include "imitate/problem.h"

/* Leaves the network's plans as the references. Its solves are counted in `record`. */
LearnedModel pretrain_network(Arena *arena, const TrainRequest *request, const Demonstrations *demonstrations,
                              const Monitor *monitor, Random *random, Imitation *record);
