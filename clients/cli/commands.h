/* The commands. tasks.c has those that compute, and collections.c those that look after what is stored. */
#pragma once

#include "arguments.h"

extern const Command PLAN, SIMULATE, TRAIN, PREDICT, RUN;
extern const Command SYSTEMS, MODELS, DATASETS, JOBS, BATCHES, CONTROLLERS, POLICIES;
