/* Saying in words why a plan is not optimal. */
#pragma once

#include "nlp/solve.h"
#include "search/check.h"

/* A hard start or target that lies outside its bounds; NULL if there is none. */
const char *explain_contradiction(Arena *arena, const Scenario *scenario);

/* A point, and what checking it showed. */
typedef struct {
    Arena *arena;
    const Shooting *shooting;
    const double *w;
    const Check *check;
} CheckedPoint;

/* Which limit is broken most, and by how much. */
const char *explain_broken_limit(CheckedPoint checked);
/* `remedy` says what to do about it. */
const char *explain_inaccuracy(CheckedPoint checked, const char *remedy);
/* For a limit that holds at the nodes, but not between them. */
const char *explain_excess(Arena *arena, const Margin *margin, const char *remedy);
/* For a solve that did not converge, or a plan that breaks its limits. */
const char *explain_failure(CheckedPoint checked, PlanStatus status, NlpStatus solved, int iterations);
