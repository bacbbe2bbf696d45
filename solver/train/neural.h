/* Checking a request for a network, and choosing its optimizer. */
#pragma once

#include "train/learner.h"

extern const Learner NEURAL_LEARNER;
