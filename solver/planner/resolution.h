/* What holding the controls over each step costs, against letting them vary freely within it. It is read off
 * the Hamiltonian along the motion, with no further solve, and tends to err on the high side. */
#pragma once

#include "nlp/solve.h"
#include "search/dense.h"

typedef struct Resolution Resolution;

Resolution *resolution_create(Arena *arena, const Shooting *shooting);
/* A dense run of the solution with this visitor writes each step's cost to `losses`. */
DenseVisitor resolution_begin(Arena *arena, Resolution *resolution, const double *w, const NlpPoint *point,
                              double *losses);
