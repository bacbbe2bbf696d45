/* The solution z of nonlinear equations g(z, p) = 0, as a routine of the arguments p.
 *
 * Its derivatives come from the implicit function theorem. root_search.h says which root it is, and
 * root_tracking.h how that is found quickly. Where there is none, it is NaN. */
#pragma once

#include "algebraic/equation_block.h"

/* It keeps to the branch that it finds for the arguments at the `start`, if it finds any there. `solution`
 * gets that root. */
const Routine *root_create(Arena *arena, EquationBlock block, const double *start, double *solution);
