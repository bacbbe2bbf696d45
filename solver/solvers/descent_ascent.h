/* The state that the first-order methods play, for whoever must follow it move by move. */
#pragma once

#include "solvers/step_sizes.h"

/* In the step sizes' norm the gradients change at a rate of at most 1 + sqrt(2). */
static const double PRIMAL_DUAL_LENGTH = 0.4;
static const double PRIMAL_DUAL_RADIUS = 0.1; /* of its scale, the most that a variable should move at once */

typedef struct {
    Iterate iterate;
    StepSizes sizes;
    double *multipliers, *ascent;        /* the player's own, and W c */
    double *origin, *origin_multipliers; /* where the present iteration began */
    double *descent;
    double travelled; /* since the step sizes were refreshed */
    double reach;     /* of the latest descent */

    double *landmark;            /* where the variables were when last watched, */
    double landmark_error, path; /* the error there, and how far they have gone since */
    double least_damping;
} PrimalDualState;

PrimalDualState primal_dual_begin(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point);
/* Fits the step sizes to the present point. False, like the others, where the functions are undefined. */
bool primal_dual_refresh(PrimalDualState *state);
/* Finds the gradients at the present point. */
bool primal_dual_differentiate(PrimalDualState *state);
void primal_dual_set_origin(PrimalDualState *state);
/* Both players move from the origin, by the latest gradients. An iteration of extragradient is two of these.
 */
bool primal_dual_step(PrimalDualState *state);
