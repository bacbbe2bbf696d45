/* Automatic scaling: estimating how large each variable, constraint and the cost are, so that tolerances and
 * steps mean the same in any units. A state, control or constraint has one scale at all nodes. */
#pragma once

#include "nlp/evaluate.h"

/* Sets the scales from a guess, the bounds, and how far the dynamics can move each state; a later guess can
 * only enlarge those that the first one gave. Returns the cost's scale. */
double scaling_estimate(Arena *arena, Nlp *nlp, const double *w);

/* Enlarges the scales that `w` has outgrown. Returns the most that any has grown since it was estimated. */
double scaling_grow(Nlp *nlp, const double *w);

/* At a solution: takes the scales from it, if the estimates were far too large. */
void scaling_shrink(Arena *arena, Nlp *nlp, const double *w);
/* The same, and for the cost's scale too. Returns whether the solution then misses the tolerance. */
bool scaling_tighten(Arena *arena, Nlp *nlp, const double *w, double tolerance, double least_cost_scale,
                     double *cost_scale);

/* The scale of a state in a solution: its largest magnitude, unless that is no more than noise. */
double scaling_state_scale(const Program *program, const double *w, int state);
