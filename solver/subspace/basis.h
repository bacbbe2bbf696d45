/* Choosing the states of a linear model. A basis is the matrix that takes the old states to the new. */
#pragma once

#include "base/dense_matrix.h"
#include "subspace/state_space.h"

/* Moves the origin to the mean of the path. */
void state_space_center(Arena *arena, StateSpace *model, int rows);
/* All but the noise levels. False, with no change, if the basis is singular. */
bool state_space_change_basis(Arena *arena, StateSpace *model, int rows, DenseMatrix basis);

/* One in which a centred path has unit covariance, and the observability Gramian is diagonal and decreasing.
 */
DenseMatrix basis_balanced(Arena *arena, DenseMatrix path, DenseMatrix observability);
/* basis matrix inverse(basis), for one that is not singular. */
DenseMatrix basis_similar(Arena *arena, DenseMatrix basis, DenseMatrix matrix);
