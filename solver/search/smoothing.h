/* An optimum often sits on a kink of abs, min or max, where Newton's method cannot settle. This solves the
 * problem with its kinks rounded off instead, ever more tightly, each time from the last solution. */
#pragma once

#include "search/search.h"

/* Starts from the candidate's states and controls. If it succeeds, the candidate is NLP_APPROXIMATE. */
void smoothing_solve(Search *search, Candidate *candidate);
