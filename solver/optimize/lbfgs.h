/* What recent steps showed of a cost's curvature, to correct a method that sees only part of it: the two
 * loops of limited-memory BFGS, with that method's step between them. Variables that a bound holds take no
 * part. */
#pragma once

#include "base/arena.h"

typedef struct Lbfgs Lbfgs;

/* For vectors of `size` numbers within those bounds. */
Lbfgs *lbfgs_create(Arena *arena, int size, const double *lower, const double *upper);
/* A step, and the gradient before and after it. */
void lbfgs_add(Lbfgs *lbfgs, const double *step, const double *before, const double *after);
/* Returns whether there was anything to forget. */
bool lbfgs_forget(Lbfgs *lbfgs);

/* Writes the part of the gradient at x that the steps do not account for. */
void lbfgs_reduce(Lbfgs *lbfgs, const double *x, const double *gradient, double *reduced);
/* Adds their part to where the method would go for the rest. */
void lbfgs_complete(const Lbfgs *lbfgs, const double *x, double *proposal);
