/* Fitting a system's parameters: from the guess, and from random starts if that fits badly. */
#pragma once

#include "train/learner.h"

extern const Learner PARAMETRIC_LEARNER;
