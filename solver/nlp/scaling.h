/* Automatic scaling: estimating how far each variable, constraint and the cost can move, so that tolerances
 * and steps mean the same in any units and from any origin. A value's magnitude only sets a floor, below
 * which rounding would hide the tolerance. A state or control has one scale at all nodes. */
#pragma once

#include "nlp/evaluate.h"

/* Sets the scales from a guess, the bounds, and how far the dynamics can move each state; a later guess can
 * only enlarge those that the first one gave. Returns the cost's scale. */
double scaling_estimate(Arena *arena, Nlp *nlp, const double *w);

/* The furthest that a variable has moved since the solve began, over its scale. */
double scaling_travel(const Nlp *nlp, const double *w);
/* A stage's cost as last differentiated or, if that is mostly a constant, what the variables can change of
 * it. */
double scaling_cost_size(const Nlp *nlp);

/* How much rounding the variables can change a derivative of the Lagrangian, times its variable's scale. No
 * solver can ask for less than this. */
double scaling_slope_rounding(const Nlp *nlp);

/* The most that a state's or control's scale exceeds its first estimate by, as a factor. */
double scaling_growth(const Program *program);
/* Enlarges the scales that `w` has outgrown. Returns the most that any has grown since it was estimated. */
double scaling_grow(Nlp *nlp, const double *w);

/* At a solution: takes the scales from it, if the estimates were far too large. */
void scaling_shrink(Arena *arena, Nlp *nlp, const double *w);
/* The same, and for the cost's scale too. Returns whether the solution then misses the tolerance. */
bool scaling_tighten(Arena *arena, Nlp *nlp, const double *w, double tolerance, double least_cost_scale,
                     double *cost_scale);

/* The scale of a state in a solution: its range of motion, unless that is no more than noise. */
double scaling_state_scale(const Program *program, const double *w, int state);
