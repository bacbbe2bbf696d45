/* What the solvers without a barrier share: a point that keeps within its bounds and may sit on them, how
 * far it is from a solution, and how a solve begins and ends. */
#pragma once

#include "nlp/solve.h"

typedef struct {
    Nlp *nlp;
    const NlpOptions *options;
    NlpPoint *point;
    int iterations;
    double *scale; /* the NLP's, but 0 for a fixed variable */
    /* How much a stage's cost can change. The point's cost_scale is far less if a solution costs nothing. */
    double cost_range;
    double *unit; /* of curvature: that over the variable's scale squared */

    double *w, *multipliers; /* the point's */
    double *constraints;
    double cost;
    double violation, stationarity; /* the worst of each, scaled as the interior-point method scales them */

    double *trial, *trial_multipliers, *trial_constraints;
} Iterate;

/* Takes the point over, cold or warm, and differentiates there. */
Iterate iterate_begin(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point);
/* Whether to take another iteration, which is then counted and reported. If not, `status` says why. */
bool iterate_continues(Iterate *iterate, NlpStatus *status);
/* Whether it is feasible, and meets the first-order conditions to this tolerance. */
bool iterate_is_within(const Iterate *iterate, double tolerance);
/* Completes the point with its bounds' multipliers, and tells a minimum from a saddle. */
NlpOutcome iterate_end(Arena *arena, Iterate *iterate, NlpStatus status);

/* Finds the derivatives and the measures at the present point. False unless they are finite. */
bool iterate_differentiate(Iterate *iterate);
/* Moves the trial point within the bounds, evaluates its constraints, and returns its cost. */
double iterate_try(Iterate *iterate);
/* Moves to the trial point, unless its derivatives are not finite. */
bool iterate_accept(Iterate *iterate);

/* The largest change of a variable, over its scale. */
double iterate_norm(const Iterate *iterate, const double *step);
/* How far a variable can go downhill before it meets a bound, over its scale. */
double iterate_room(const Iterate *iterate, int variable);
/* The multiplier of a variable's active bound, or 0: positive at an upper bound, negative at a lower. */
double iterate_bound_dual(const Iterate *iterate, int variable);
