/* The two kinds of model, as train() drives them. */
#pragma once

#include "data/moments.h"
#include "fit/estimate.h"
#include "train/train.h"

typedef struct {
    Model model; /* with the estimate's parameters in it */
    const Flow *flow;
    Estimate estimate;
    int iterations;
    Optimizer optimizer;
    LossCurve *curve;
    int held_back_rows;
} Lesson;

/* Errors' paths are the request's. Fitting is false only if every start that was tried blows up; when the
 * monitor stops it, the lesson is the best so far. */
typedef struct {
    bool (*check)(Arena *arena, const TrainRequest *request, const Records *records, Error *error);
    bool (*fit)(Arena *arena, const TrainRequest *request, const Records *records, const Monitor *monitor,
                Lesson *lesson);
} Learner;

extern const Learner PARAMETRIC_LEARNER, NEURAL_LEARNER;

/* Where a fitted parameter starts. `settings` are the system's under start_from. */
double parametric_guess(const TrainRequest *request, const double *settings, int index);
/* The fitted parameters, and after them those of start_from that stay as they are. */
Model parametric_model(Arena *arena, const TrainRequest *request, const double *values);

/* Gives a network the range of the values that each of its inputs took, and of those that start_from saw. */
void neural_set_range(Arena *arena, const TrainRequest *request, const Moments *inputs, Network *network);

/* Reads a request's data, and checks the model that it asks for. Errors' paths are the request's. */
bool learner_prepare(Arena *arena, const TrainRequest *request, Records *records, Error *error);
