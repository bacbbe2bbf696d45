/* Checking a request for a network, choosing its optimizer, and recording the range of its data. */
#pragma once

#include "train/learner.h"

extern const Learner NEURAL_LEARNER;
