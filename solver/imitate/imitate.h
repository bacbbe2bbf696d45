/* End-to-end learning: fits a model so that its own plans are an expert's demonstrations. */
#pragma once

#include "imitate/result.h"

typedef enum { GRADIENT_IMPLICIT, GRADIENT_UNROLLED, GRADIENT_COUNT } Gradient;

extern const char *const GRADIENT_NAMES[GRADIENT_COUNT];

/* Of the request's options for training, only `updates` and `learning_rate` count, and only when unrolling.
 * Errors' paths are the request's. */
bool imitate_validate(Arena *arena, const TrainRequest *request, Gradient gradient, Error *error);

/* Past the monitor's deadline it returns the best model so far; when cancelled, ERROR_STOPPED. */
bool imitate(Arena *arena, const TrainRequest *request, Gradient gradient, const Monitor *monitor,
             Imitation *result, Error *error);

/* As train_dry_run(). */
Model imitate_dry_run(Arena *arena, const TrainRequest *request, Gradient gradient);
