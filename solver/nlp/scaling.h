/* Automatic scaling: estimating how large each variable, constraint and the cost are, so that tolerances and
 * steps mean the same in any units. A state, control or constraint has one size at all nodes. */
#pragma once

#include "nlp/nlp.h"

/* Sets the sizes from a guess, the bounds, and how far the dynamics can move each state; a later guess can
 * only enlarge those that the first one gave. Returns the cost's size. */
double scaling_estimate(Arena *arena, Nlp *nlp, const double *w);

/* Enlarges the sizes that `w` has outgrown. Returns the most that any has grown since it was estimated. */
double scaling_grow(Nlp *nlp, const double *w);

/* At a solution: takes the sizes from it, if the estimates were far too large. */
void scaling_shrink(Arena *arena, Nlp *nlp, const double *w);
/* The same, and for the cost's size too. Returns whether the solution then falls short, and must be solved
 * on. */
bool scaling_tighten(Arena *arena, Nlp *nlp, const double *w, double tolerance, double least_cost_size,
                     double *cost_size);

/* The size of a state in a solution: its largest magnitude, unless that is no more than noise. */
double scaling_state_size(const Program *program, const double *w, int state);
