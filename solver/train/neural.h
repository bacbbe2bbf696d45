/* Checking a request for a network, choosing its optimizer, and recording the range of its data. */
#pragma once

#include "data/moments.h"
#include "train/learner.h"

extern const Learner NEURAL_LEARNER;

/* Gives a network the range of the values that each of its inputs took, and of those that start_from saw. */
void neural_set_range(Arena *arena, const TrainRequest *request, const Moments *inputs, Network *network);
