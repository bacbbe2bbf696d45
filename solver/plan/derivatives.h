/* The planner as a layer in someone else's network: a plan's derivatives, in the terms of its request. */
#pragma once

#include "nlp/solve.h"
#include "plan/plan.h"
#include "transcribe/shooting.h"

/* Errors' paths are the request's. */
bool derivatives_check(const PlanRequest *request, const Scenario *scenario, Error *error);

/* Those that the request asks for, at a solution. None if it is no minimum, or if time runs out. */
PlanDerivatives derivatives_find(Arena *arena, const PlanRequest *request, const Shooting *shooting,
                                 const NlpOptions *options, const NlpPoint *point);

/* Allocates what that would, with tiles as wide as those of a plan of so many steps. */
void derivatives_dry_run(Arena *arena, const PlanRequest *request, const Shooting *shooting, int steps);
