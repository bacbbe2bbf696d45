/* Fitting a model to a log as it came: the review of the log, with a learner as its pilot, and then the fit.
 */
#pragma once

#include "learner/learner.h"
#include "review/review.h"

typedef struct {
    const Learner *learner;
    const Learner
        *pilot; /* for a network, that of a model which is quicker to fit: linear, or a small network */
    bool (*read)(Arena *arena, const TrainRequest *request, Records *records, Error *error);
} ReviewedLearner;

/* As a learner's fit. `records` are the log as it stands, and become those that were fitted; the request gets
 * their treatment. One that has a treatment already is not reviewed. */
bool reviewed_fit(Arena *arena, ReviewedLearner learner, TrainRequest *request, Records *records,
                  const Monitor *monitor, FitResult *fit, LogReview *review);
