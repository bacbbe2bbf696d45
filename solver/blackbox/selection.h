/* Choosing a black box's order, layers, prior and first windows by free runs on held-back data.
 *
 * The choices are varied one at a time. Rivals race: each is trained on one fold after another, with a seed
 * of its own each time, until it is clearly behind. */
#pragma once

#include "blackbox/training.h"

static const double CLEARLY_BETTER = 0.98; /* than the baseline, so that a tie goes to the simpler model */

typedef struct {
    Recipe recipe;
    /* The best network that was trained by it, as candidate_keep() leaves it; its weights are NULL if there
     * is none. */
    CandidateNetwork best;
    double ratio;  /* of the recipe's held-back errors to the baseline's; NAN if nothing was held back */
    bool jointly;  /* that ratio is of the consensus of several; one alone was no better than the baseline */
    int held_rows; /* in one fold */
    int trials, iterations;
    double work, trial_work; /* in all; and to train by the recipe once, on all the rows */
} Selection;

/* It searches on about `rows` at most, and begins nothing that would take it past `work`. */
Selection selection_run(Arena *arena, const BlackBoxProblem *problem, int rows, double work, LossCurve *curve,
                        const Monitor *monitor);
