/* Implicit Runge-Kutta steps, solved by Newton's method across lanes. They need a field with derivatives. */
#pragma once

#include "integrate/ode.h"

enum { MOST_IMPLICIT_STAGES = 3 };

/* Stage i of a step from x is Y_i = x + h (start_i f(x) + sum of a_ij f(Y_j)), at the fraction c_i of the
 * step. The last stage is the step's end. */
typedef struct {
    int stages;
    double c[MOST_IMPLICIT_STAGES], start[MOST_IMPLICIT_STAGES],
        a[MOST_IMPLICIT_STAGES][MOST_IMPLICIT_STAGES];
} ImplicitRule;

extern const ImplicitRule BACKWARD_EULER, TRAPEZOID, HERMITE_SIMPSON, RADAU;

/* For collocation, by any rule but RADAU. The inputs are the field's variables, the state at the substep's
 * end as further variables, the field's data, and the duration. The outputs are how far the end is from where
 * the rule puts it, then the integrals. */
const Map *implicit_defect_map(Arena *arena, Ode ode, const ImplicitRule *rule, Substep substep);

/* Takes all the substeps of a step, and gives NaN where their equations have no solution. Its coefficients
 * are an ImplicitRule. */
SubstepBuilder implicit_step;

/* One substep of RADAU, and then the estimates of its errors. It has no derivatives, and gives NaN as soon as
 * Newton's method is slow, since a shorter substep is then the cheaper cure. */
SubstepBuilder radau_embedded_substep;
