/* Judging a model in training by the plans that it makes afresh, and keeping the best. */
#pragma once

#include "imitate/problem.h"

static const double PROMISING = 0.1; /* a poorer model may be stiff, and is not worth a fine integration */

/* Training stops in time for its last model to be evaluated. */
typedef struct {
    Monitor training, evaluation;
} Deadlines;

typedef struct {
    Arena *arena; /* for the result */
    Deadlines *deadlines;
    ImitationProblem problem;
    bool last; /* no other may follow it */
    IntegratorChoice integration;
    Imitation *result;
    Snapshot snapshots[MOST_SNAPSHOTS]; /* of this attempt */
    int snapshot_count;
    double *best; /* the score of the result's model */
    bool leading; /* whether the result's model is from it */
} TrainingAttempt;

/* Sets what keeps the model stable along the references. Evaluations may refine it. */
void choose_first_integration(TrainingAttempt *attempt);

/* Returns the model's score: its loss, plus the share of its plans that failed. It becomes the result if that
 * is the best yet. */
double evaluate_model(TrainingAttempt *attempt);
