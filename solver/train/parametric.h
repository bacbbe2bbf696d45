/* Fitting a system's parameters: from the guess, and from random starts if that fits badly. */
#pragma once

#include "train/learner.h"

extern const Learner PARAMETRIC_LEARNER;

/* Where a fitted parameter starts. `settings` are the system's under start_from. */
double parametric_guess(const TrainRequest *request, const double *settings, int index);
/* The fitted parameters, and after them those of start_from that stay as they are. */
Model parametric_model(Arena *arena, const TrainRequest *request, const double *values);
