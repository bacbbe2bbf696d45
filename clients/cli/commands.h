/* The commands. tasks.c and control.c have those that compute, and collections.c those that look after what
 * is stored. */
#pragma once

#include "arguments.h"

extern const Command PLAN, SIMULATE, TRAIN, PREDICT, TRY, STEP, RUN;
extern const Command SYSTEMS, MODELS, DATASETS, JOBS, BATCHES, CONTROLLERS, POLICIES;
