/* Fitting one candidate for a linear model to an excerpt, and weighing it against others. */
#pragma once

#include "subspace/refine.h"

typedef struct {
    ModalModel model; /* of order 0 if there is none */
    ErrorFit *errors; /* per output */
} LinearTrial;

/* What all the trials of a search share. */
typedef struct {
    Arena *arena, *scratch;
    const Excerpt *excerpt;
    const Monitor *monitor;
    bool disturbed; /* whether the errors may have disturbances, or are taken to be white */
    Drive undelayed;
    int *counts;           /* per output: of its values */
    OutputWeight *weights; /* for the next fit */
    double *samples;       /* per output: how many independent innovations its own are worth */
    double work;           /* so far, in the units of modal_pass_work() */
    int iterations;
} TrialContext;

TrialContext trial_context_create(Arena *arena, const Excerpt *excerpt, bool disturbed,
                                  const Monitor *monitor);
/* In the context's scratch. */
Drive trial_drive(TrialContext *context, const ModalModel *model);
/* Changes the model's arrays. */
LinearTrial trial_fit(TrialContext *context, ModalModel model, RefineLimits limits);
/* From now on, errors count as they would if they were like this trial's. */
void trial_reweigh(TrialContext *context, const LinearTrial *trial);

/* Twice the negative log-likelihood; and that with a penalty for the parameters. Infinite for no model. */
double trial_misfit(const TrialContext *context, const LinearTrial *trial);
double trial_criterion(const TrialContext *context, const LinearTrial *trial);
/* Whether its errors are no more than rounding; and whether each is nearly independent of the one before. */
bool trial_is_exact(const LinearTrial *trial);
bool trial_is_white(const LinearTrial *trial);
/* Whether so many values can determine a model of this structure. */
bool trial_has_values_for(const ModalModel *model, int values);
