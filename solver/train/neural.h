/* Checking a request for a network, and choosing its optimizer. */
#pragma once

#include "learner/learner.h"

extern const Learner NEURAL_LEARNER;
