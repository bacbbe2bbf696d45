/* The planner as a layer in someone else's network: a plan's derivatives, in the terms of its request. */
#pragma once

#include "planner/request.h"

/* A plan's derivative in one number, laid out as the plan. */
typedef struct {
    double *states, *controls, horizon;
    double *parameters; /* per design parameter; NAN for one that is fixed */
} PlanSlope;

/* In each state at the start, and then in each setting. NULL unless they were asked for, and the plan
 * converged. */
typedef struct {
    PlanSlope *slopes;
    double *gradient; /* of the loss; after those come a network's weights */
} PlanDerivatives;

/* Those that the request asks for, at a solution. None if it is no minimum, or if time runs out. */
PlanDerivatives derivatives_find(Arena *arena, const PlanRequest *request, const Shooting *shooting,
                                 const NlpOptions *options, const NlpPoint *point);

/* Allocates what that would, with tiles as wide as those of a plan of so many steps. */
void derivatives_dry_run(Arena *arena, const PlanRequest *request, const Shooting *shooting, int steps);
