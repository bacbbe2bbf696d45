/* The ways to improve a model. Each works in stages, between which the model is evaluated by fresh plans. */
#pragma once

#include "imitate/problem.h"

/* Fits the model's single steps to the references, with no plan solved: everywhere, or only where shown. */
void fit_single_steps(ImitationProblem *problem, bool everywhere);

typedef struct {
    double proximal, barrier;
    int iterations;
} ContinuationStage;

/* Returns the plans' loss, with the pull of the proximal term allowed for, plus the share of them that
 * failed. */
double implicit_gradient_fit(ImitationProblem *problem, ContinuationStage stage);

/* Each runs its `stage`th stage, or returns false if it has no more. */
bool implicit_gradient_stage(ImitationProblem *problem, int stage);
bool unrolled_gradient_stage(ImitationProblem *problem, int stage);

static inline void imitation_report(const ImitationProblem *problem, double loss) {
    Imitation *record = problem->record;
    record->iterations++;
    if (record->curve)
        curve_add(record->curve, (LossPoint){record->iterations, 0, loss, NAN});
    monitor_report(problem->monitor,
                   (Progress){"imitating", 1 - pow(0.998, record->iterations), record->iterations, loss});
}
