/* The linear state-space model: as a kind of its own, and as the baseline of the others. */
#pragma once

#include "learner/learner.h"
#include "subspace/identify.h"

extern const Learner LINEAR_LEARNER;

/* The parts of its fit, from which a network starts too. */

/* Their `orders` include the best, and are only that unless `every_order` is set and the order is free. */
LinearModels linear_models(Arena *arena, const TrainRequest *request, const Records *records,
                           bool every_order, const Monitor *monitor);
Network linear_network(Arena *arena, const TrainRequest *request, const Records *records,
                       const StateSpace *space);
/* Per state and then input of a linear model: its place among the inputs of that network. */
int *linear_columns(Arena *arena, const Records *records, const StateSpace *space, const Network *network);
/* The request's `rows` again, for the system with a model's states, outputs and dead times. */
const Records *linear_read_again(Arena *arena, const TrainRequest *request, const Model *model, int rows);
/* For a model with such a network's scaling, whose run and errors are those in `space`. */
FitResult linear_result(Arena *arena, const TrainRequest *request, const Records *records, Model fitted,
                        const StateSpace *space);

/* Per channel of the fit's records: the best linear model's fit, in per cent. NULL if there is none. */
NamedValue *baseline_percent(Arena *arena, const FitResult *fit, const Monitor *monitor);
