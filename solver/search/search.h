/* Finding an optimum of a program within a budget of iterations: from the guess if possible, and by ever more
 * patient means if not. Plans, controllers and imitation all use it. */
#pragma once

#include "search/state.h"

/* Starts from the candidate's point, warm or not, and leaves the outcome there. Further attempts start from
 * `guess`, or with NULL from that same point. It keeps no memory, unless the outcome is relaxed. */
void search_optimum(Search *search, Candidate *candidate, const double *guess);
/* For a start that is one of many, and so not worth any recovery. */
void search_briefly(Search *search, Candidate *candidate);

/* Aimed straight at an obstacle, a plan that may miss its target stops in front of it, and no small step does
 * better. This tries a start to one side of the guess, which goes round at least half the time. */
void search_detour(Search *search, Candidate *best, const double *guess);
enum { SEARCH_DETOURS = 3 };
