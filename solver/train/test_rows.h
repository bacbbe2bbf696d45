/* Keeps the end of each trajectory out of a training, and tests the model there beside a linear one. */
#pragma once

#include "report/predict.h"
#include "train/train.h"

typedef struct {
    DataSource kept;  /* to train on. Its rows keep their numbers */
    const bool *held; /* by a row's number */
} TestSplit;

/* Holds back that share of each trajectory's rows. Errors' paths are the request's. */
bool test_split(Arena *arena, const System *system, const DataSource *data, double share, TestSplit *split,
                Error *error);

/* The black box that `"kind": "linear"` would make of a request's data, as a request to predict `data` with.
 * Its model is NULL if there is none. */
PredictRequest test_baseline(Arena *arena, const TrainRequest *request, const DataSource *data,
                             const Monitor *monitor);

typedef struct {
    Prediction model, baseline;
    FreeFit fit, baseline_fit; /* on the rows that were held back. Without a baseline, that has no channels */
} TestResult;

/* Both run freely through the whole of the data. */
bool test_run(Arena *arena, const PredictRequest *model, const PredictRequest *baseline, const bool *held,
              const Monitor *monitor, TestResult *result, Error *error);

/* Allocates about as much as the baseline and the two runs would. */
void test_dry_run(Arena *arena, const TrainRequest *request, const Model *model, const DataSource *data);
