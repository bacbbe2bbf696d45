/* The costates: how the cost to go changes with each state at each node. They are the multipliers of the
 * transitions, and follow from one another by the adjoint equation. */
#pragma once

#include "nlp/solve.h"

/* For the first `states` of the program, a series with a value per node. */
double *costates_read(Arena *arena, const Program *program, const NlpPoint *point, int states);

/* Given the multipliers of every `length`th transition and of all other constraints, finds those between. The
 * states there have no bounds. */
void costates_fill_segments(Arena *arena, const Program *program, int length, NlpPoint *point);
