/* Holding data back from a fit, and scoring free runs through it. */
#pragma once

#include "blackbox/window_fit.h"

typedef struct {
    Windows training;
    /* A run starts from a state that is fitted to a warm-up, as in a prediction, and is scored after that. */
    Windows warmups, runs, scored;
} Fold;

/* Holds back about `fraction` of the rows, in a few long pieces. Folds of different `index` hold back
 * different rows, as far as they can. Nothing is held back if that would be too little to judge by. */
Fold fold_create(Arena *arena, const StepLog *log, double fraction, int index);

static inline int fold_trained_row(const Fold *fold) {
    return (fold->training.items[0].first + fold->training.items[0].end) / 2;
}

/* The loss of free runs through the held-back rows, whose outputs it writes; infinite if one blows up. */
double fold_score(Arena *arena, const StepLog *log, const Fold *fold, const Monitor *monitor,
                  CandidateNetwork *candidate);

/* Spans cut evenly into windows of at most `length` rows. */
Windows spans_cut(Arena *arena, Windows spans, int length);
int spans_longest(Windows spans);
