/* Training one candidate, on windows that grow from a few rows to free runs. */
#pragma once

#include "blackbox/start.h"

typedef struct {
    const StateSpace *start;
    HiddenLayers hidden;
    double strength;                  /* of the prior */
    int first_window, longest_window; /* rows */
    bool integrator;                  /* see candidate_isolate_integrator() */
    bool feedthrough;
} Recipe;

typedef struct {
    const StepLog *log;
    Windows spans; /* of it, to fit */
    const Recipe *recipe;
    const Monitor *monitor;
} TrainingSet;

/* Makes a candidate and trains it. False if it blows up, or if the monitor stops it early on. */
bool candidate_train(Arena *arena, const BlackBoxProblem *problem, TrainingSet set,
                     CandidateNetwork *candidate);

/* For one that was trained on other rows, where it passed through `state`: runs it through each span. */
bool candidate_run_from(Arena *arena, TrainingSet set, const double *state, CandidateNetwork *candidate);

/* Goes on from a path through the spans, with windows of `length`, and then with longer ones if those fit
 * worse. The modes of its linear part stay. If it blows up or is stopped early on, it is left as it was. */
void candidate_finish(Arena *arena, TrainingSet set, int length, int iterations, CandidateNetwork *candidate);
