/* The primal-dual iteration of descent_ascent.c, step by step, for differentiating through it. */
#pragma once

#include "solvers/step_sizes.h"

/* In the step sizes' norm the gradients change at a rate of at most 1 + sqrt(2). */
static const double PRIMAL_DUAL_LENGTH = 0.4;
/* A trust region, as a fraction of each scale, within which the step sizes are taken to hold. */
static const double PRIMAL_DUAL_RADIUS = 0.1;

typedef struct {
    Iterate iterate;
    StepSizes sizes;
    double *multipliers, *ascent;        /* without W c, and W c itself */
    double *origin, *origin_multipliers; /* where the present iteration began */
    double *descent;
    double travelled; /* since the step sizes were refreshed */
    double step_norm; /* of the latest descent */

    double *watched;            /* where the variables were when last watched, */
    double watched_error, path; /* the error there, and how far they have gone since */
    double least_damping;
} PrimalDualState;

PrimalDualState primal_dual_begin(Arena *arena, Nlp *nlp, const NlpOptions *options, NlpPoint *point);
/* Fits the step sizes to the present point. False, like the others, where the functions are undefined. */
bool primal_dual_refresh(PrimalDualState *state);
/* Finds the gradients at the present point. */
bool primal_dual_differentiate(PrimalDualState *state);
void primal_dual_set_origin(PrimalDualState *state);
/* Moves both from the origin, by the latest gradients. An iteration of extragradient is two of these. */
bool primal_dual_step(PrimalDualState *state);
