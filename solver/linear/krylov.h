/* The linear system of newton.h, without S, solved as roughly as the caller likes, and never formed or
 * factored: MINRES (Paige and Saunders 1975) needs only products with the Hessian and the Jacobian.
 *
 * Its vectors hold the variables and then the constraints. */
#pragma once

#include "linear/preconditioner.h"

typedef struct Krylov Krylov;

/* Uses whatever derivatives the preconditioner's NLP holds. */
Krylov *krylov_create(Arena *arena, const Preconditioner *preconditioner);

/* Starts from a solution of zero. `scale` is 0 for a fixed variable. It and `curvature` must last. */
void krylov_start(Krylov *krylov, const double *scale, const double *curvature, const double *residual,
                  const double *constraints);
/* One iteration. Returns the fraction of the first residual left, in the preconditioner's norm. */
double krylov_iterate(Krylov *krylov);
const double *krylov_solution(const Krylov *krylov);
