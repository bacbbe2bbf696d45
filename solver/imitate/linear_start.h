/* A new network that begins as a linear model. Such a model has few weights, and under a convex cost only one
 * plan, so it is quick and safe to fit. Its hidden layers are added afterwards. */
#pragma once

#include "imitate/references.h"
#include "learner/request.h"

/* With no weights yet, and scaled to a motion that it invents for the references. With `logarithmic`, it is
 * linear in the logarithms of the states that are positive, as growth and decay are. */
Network linear_start_create(Arena *arena, const TrainRequest *request, const Demonstrations *demonstrations,
                            bool logarithmic, Random *random);

/* Instead of a fit to that motion: makes pairs of states swing about as fast as the controls do. An expert
 * drives a plant at its resonance, and a fit can hardly find that from afar. For continuous time. */
void linear_start_oscillate(const Network *network, const Demonstrations *demonstrations, Random *random);

/* The request's network, scaled to the references, and computing what the linear one does. Its hidden layers
 * have no weights on the controls. */
Network linear_start_grow(Arena *arena, const TrainRequest *request, const Demonstrations *demonstrations,
                          const Network *linear, Random *random);
