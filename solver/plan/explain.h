/* Saying in words why a plan is not optimal. */
#pragma once

#include "plan/check.h"
#include "plan/search.h"

/* A start or a target that lies outside its bounds; NULL if there is none. */
const char *explain_contradiction(Arena *arena, const Scenario *scenario);

/* `check` is of the candidate's point, in its own program if it is relaxed. */
const char *explain_failure(const Search *search, const Candidate *candidate, const Check *check,
                            PlanStatus status);
