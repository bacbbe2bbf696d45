/* Making sure that a solution is a minimum, and not only a stationary point. */
#pragma once

#include "search/state.h"

/* Tests a solution by finite moves (moves.h), and replaces it if they lead to a better one. If a small move
 * seems better and cannot be followed up, the outcome is only NLP_APPROXIMATE. */
void search_improve(Search *search, Candidate *candidate, bool warm);
