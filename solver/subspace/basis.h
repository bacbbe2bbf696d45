/* Choosing the states of a linear model. A basis is the matrix that takes the old states to the new. */
#pragma once

#include "base/matrices.h"
#include "subspace/state_space.h"

/* Moves the origin to the mean of the path. */
void state_space_center(Arena *arena, StateSpace *model, int rows);
/* All but the noise levels. False, with no change, if the basis is singular. */
bool state_space_change_basis(Arena *arena, StateSpace *model, int rows, Dense basis);

/* One in which a centred path has unit covariance, and the observability Gramian is diagonal and decreasing.
 */
Dense basis_balanced(Arena *arena, Dense path, Dense observability);
/* basis matrix inverse(basis), for one that is not singular. */
Dense basis_similar(Arena *arena, Dense basis, Dense matrix);
