/* Data that is held back from a fit, to tell when a network starts to learn the noise. */
#pragma once

#include "data/selection.h"
#include "fit/estimate.h"

typedef struct {
    Selection training, held; /* `held` has no rows if there is too little data to spare any */
} Split;

/* Holds back about `share` of the rows: whole trajectories if there are enough, or else blocks of them. */
Split validation_split(Arena *arena, const Records *records, double share);

typedef struct Validation {
    const Flow *flow; /* which learns nothing, and reads the weights that the training's flow writes */
    Estimate estimate;
} Validation;

Validation *validation_create(Arena *arena, const Records *held, const Model *model);

/* The level of the errors on windows like those that `trained` is fitted on, each from its own best start.
 * Infinite if the model blows up there. */
double validation_score(Arena *arena, Validation *validation, const Estimate *trained,
                        const Monitor *monitor);
