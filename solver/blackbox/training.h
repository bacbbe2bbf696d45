/* Training one candidate, on windows that grow from a few rows to free runs. */
#pragma once

#include "blackbox/window_fit.h"

typedef struct {
    const StepLog *log;
    Windows spans;   /* of it, to fit */
    double strength; /* of the prior */
    const Monitor *monitor;
} TrainingSet;

/* From its linear start, on windows of `first` rows and then longer ones. False if it blows up, or if the
 * monitor stops it before it has run freely. */
bool candidate_train(Arena *arena, TrainingSet set, int first, CandidateNetwork *candidate);

/* For weights that were trained on other rows, where they passed through `state`: fits the starts of windows
 * of `length`. False as above. */
bool candidate_find_path(Arena *arena, TrainingSet set, int length, const double *state,
                         CandidateNetwork *candidate);

/* Goes on with windows of `length`, and then with free runs if those fit worse. False as above. */
bool candidate_finish(Arena *arena, TrainingSet set, int length, int iterations, CandidateNetwork *candidate);
