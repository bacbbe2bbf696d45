/* The quadratic program at an iterate, by an active-set method:
 *
 *   minimise    g'step + step'(H + damping) step / 2
 *   subject to  constraints + J step = S multiplier_step,  and the bounds on w + step
 *
 * with g and H the Lagrangian's, and S as in newton.h. A guess at which bounds are active gives a problem
 * with equalities only, which the Riccati recursion solves; its solution corrects the guess. */
#pragma once

#include "linear/newton.h"
#include "solvers/iterate.h"

typedef struct {
    const Iterate *iterate;
    Newton *newton;
    double damping; /* of the latest solution; it carries over to the next */

    double *step, *multiplier_step; /* the solution, which keeps within the bounds */
    double *change;                 /* J step */

    /* See active_set.c. */
    double weight;
    double *estimate, *dual; /* of the bounds' multipliers */
    signed char *side;       /* the active set: -1 at the lower bound, 1 at the upper, else 0 */
    int *crossing;           /* the variables whose side changes on the way to the next step */
    double *curvature, *residual;
    double *next_step, *next_multiplier_step, *next_dual;
} ActiveSet;

/* `newton` decides whether S covers the transitions too. */
ActiveSet active_set_create(Arena *arena, const Iterate *iterate, Newton *newton);

/* Damps as much as convexity needs. False if no damping helps, or the monitor says to stop. */
bool active_set_solve(ActiveSet *set, const double *constraints, double regularisation);
/* The step that removes these `constraints`, with the same bounds active. It lasts until the next call. */
const double *active_set_correct(ActiveSet *set, const double *constraints);
/* Multiplies the damping, for the next solve. False once it is of no use. */
bool active_set_damp(ActiveSet *set, double factor);
