/* What a solution of the relaxed program says of the cost to go nearby: its costates give the slope, and a
 * Riccati recursion the curvature. Limits curve it as a soft barrier would. With z the states and controls of
 * a node less the solution's, in the order in which they are settled, the model is
 *
 *   the sum over i of  slope[i] z[i] + pivot[i] (z[i] + the sum over j < i of factor[i][j] z[j])^2 / 2
 *
 * so its first terms are the least that the later choices can make of it. */
#pragma once

#include "nlp/solve.h"
#include "transcribe/shooting.h"

typedef struct {
    const Shooting *shooting;
    const Nlp *nlp; /* differentiated at the solution */
    const double *w;
    double stage_cost; /* its scale */
    int size;          /* the states and controls */
    const int *order;  /* their rows; the states come first, as they are */
    int *places;       /* the inverse of that */
    double *factors;   /* per node, size x size, with the pivots on the diagonal */
    double *slopes;    /* per node, `size` */
    double *barriers;  /* likewise: the curvature that is due to the variable's own bounds */
    double *scratch;
} Guide;

Guide guide_create(Arena *arena, const Shooting *shooting, const Nlp *nlp, const int *order);
/* The NLP must have been differentiated at the point. `barrier` is a share of the cost of a stage. */
void guide_fit(Guide *guide, const NlpPoint *point, double barrier);

/* The hard bounds of a state at the end of a step, even where the program has them as rows. */
Interval guide_state_bounds(const Guide *guide, int state, int step);

/* For a batch, with a row per variable of the program. Each of the following needs those before the place. */

/* Adds the term of one place to `scores`. */
void guide_score(const Guide *guide, int node, int place, Rows variables, double *scores, int lanes);
/* Gives a continuous control the value that is best by the model plus a share of its range, within its bounds
 * and the linearised limits that it is the last to enter. */
void guide_steer(const Guide *guide, int node, int place, const double *offsets, Rows variables, int lanes);
