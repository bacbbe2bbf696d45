/* The two-loop recursion of limited-memory BFGS. The caller applies the initial inverse Hessian between the
 * loops, so it may be any method's step. Variables at a bound take no part. */
#pragma once

#include "base/arena.h"

typedef struct Lbfgs Lbfgs;

/* For vectors of `size` numbers within those bounds. */
Lbfgs *lbfgs_create(Arena *arena, int size, const double *lower, const double *upper);
/* A step, and the gradient before and after it. */
void lbfgs_add(Lbfgs *lbfgs, const double *step, const double *before, const double *after);
/* Returns whether there was anything to forget. */
bool lbfgs_forget(Lbfgs *lbfgs);

/* The first loop: reduces the gradient at x by the stored pairs. */
void lbfgs_reduce(Lbfgs *lbfgs, const double *x, const double *gradient, double *reduced);
/* The second loop: corrects `proposal`, the caller's step from x for that reduced gradient. */
void lbfgs_complete(const Lbfgs *lbfgs, const double *x, double *proposal);
