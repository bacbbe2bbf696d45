/* Data that is held back from a fit, to tell when a network starts to overfit. */
#pragma once

#include "data/selection.h"
#include "fit/fit.h"

static const double DEFAULT_VALIDATION = 0.2; /* the customary fifth */

typedef struct {
    RowSelection training, held; /* `held` has no rows if there is too little data to spare any */
} DataSplit;

/* Holds back about `fraction` of the rows: whole trajectories if there are enough, or else blocks of them. */
DataSplit validation_split(Arena *arena, const Records *records, double fraction);

/* Its loss is that on windows like those being fitted, each from its own best start, and is infinite if the
 * model blows up there. It reads the weights that the training writes to `model`. */
Validator validator_create(Arena *arena, const Records *held, const Model *model);

/* The states on the held-back rows, as last fitted. */
const double *validator_path(Validator validator);
