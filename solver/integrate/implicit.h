/* Implicit steps: the equation that ties a step's end to its start, and its solution by Newton's method. */
#pragma once

#include "integrate/method.h"

/* For one of `substeps` parts of `duration`. The inputs are the field's variables, then the state at the end
 * as further variables, then the field's data, and the duration if that is NAN. The outputs are how far the
 * end is from where the rule puts it, then the integrals. */
const Map *implicit_defect_map(Arena *arena, Ode ode, Integrator rule, int substeps, double duration);

/* The step that makes those defects zero: it lacks the end among its inputs, and has it for outputs. */
const Map *implicit_step_map(Arena *arena, const Map *defect, int states);
