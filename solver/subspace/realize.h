/* From a modal model to a state-space model in the records' time, with a basis that suits the data. */
#pragma once

#include "subspace/modal_run.h"
#include "subspace/state_space.h"

/* The drive must be of the whole log, and the model's starts be fitted to it. */
StateSpace modal_realize(Arena *arena, const Drive *drive, ModalModel *model);

/* In its own basis, and with zeros for all that takes a run. */
StateSpace modal_as_state_space(Arena *arena, const ModalModel *model);

/* Writes it per output, in its own units, from the errors of a run. */
void drive_rmse(const Drive *drive, const double *errors, double *rmse);
