/* Implicit steps: the equation that ties a step's end to its start, and its solution by Newton's method. */
#pragma once

#include "integrate/ode.h"

/* The weights of the rates at three points of a step. */
typedef struct {
    double start, middle, end;
} ImplicitRule;

extern const ImplicitRule BACKWARD_EULER, TRAPEZOID, HERMITE_SIMPSON;

/* The inputs are the field's variables, the state at the substep's end as further variables, the field's
 * data, and the duration. The outputs are how far the end is from where the rule puts it, then the integrals.
 */
const Map *implicit_defect_map(Arena *arena, Ode ode, const ImplicitRule *weights, Substep substep);

/* Makes those defects zero, and gives NaN where it cannot. Its coefficients are an ImplicitRule. */
SubstepBuilder implicit_substep;
