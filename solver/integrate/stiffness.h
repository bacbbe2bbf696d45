/* How fast a differential equation's fastest mode is, which limits the steps of an explicit method. */
#pragma once

#include "integrate/ode.h"

/* A bound on the duration times the magnitude of the Jacobian's eigenvalues, at `count` inputs of a step. The
 * field has derivatives, and the rows are whole blocks long. Points where those are not finite are passed
 * over. */
double stiffness_bound(Arena *arena, Ode ode, Rows inputs, int count);
/* At least what that takes from the arena, for one block of lanes. */
size_t stiffness_scratch_bytes(Ode ode);
