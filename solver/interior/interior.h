/* The interior-point method. It follows Waechter and Biegler (2006), "On the implementation of an
 * interior-point filter line-search algorithm for large-scale nonlinear programming", with Mehrotra's
 * predictor and corrector while steps are full. Greek names in this folder are that paper's. */
#pragma once

#include "interior/barrier_update.h"

/* A whole solve, in two parts. */
Interior *interior_start(Arena *arena, Nlp *nlp, const NlpOptions *options, const NlpPoint *point, bool warm);
NlpOutcome interior_run(Interior *interior, NlpPoint *point);

/* Allocates all that interior_solve() ever does, to show how much that is. */
void interior_dry_run(Arena *arena, Nlp *nlp);
NlpSolver interior_solve;
/* For a point where the first-order conditions hold. */
bool interior_is_saddle(Arena *arena, Nlp *nlp, const NlpOptions *options, const NlpPoint *point);
