/* The network that a black box starts from: a linear model, beside hidden units that have no effect yet. */
#pragma once

#include "blackbox/window_fit.h"
#include "subspace/identify.h"

typedef struct {
    const int *widths; /* of the hidden layers */
    int depth;         /* 0 leaves the model linear */
    Activation activation;
    uint64_t seed;
} HiddenLayers;

typedef struct {
    const StepLog *log;
    const int *states;           /* per output: the state that it is in every start, or NOT_A_STATE */
    const StateSpace *starts;    /* by rising order */
    int start_count, baseline;   /* the index of the best of them */
    const double *output_offset; /* the log's; the starts' own may differ */
    HiddenLayers hidden;         /* its widths are NULL if they are to be chosen */
    double validation;           /* the fraction to hold back */
} BlackBoxProblem;

CandidateNetwork candidate_start(Arena *arena, const BlackBoxProblem *problem, const StateSpace *linear,
                                 HiddenLayers hidden);
/* The loss that such a candidate starts with. */
double start_loss(const StateSpace *linear);

/* Turns the basis so that the states' changes are uncorrelated, as the states are. A slow one then has a
 * small rate of its own, and is not a slight difference of fast ones that any hidden unit would upset. */
void start_separate_speeds(Arena *arena, const StepLog *log, StateSpace *linear);
