/* Runs a model freely along a data set's controls, and compares it with what was measured. */
#pragma once

#include "base/footprint.h"
#include "report/prediction_bands.h"
#include "report/report.h"

typedef struct {
    Trajectory *trajectories;
    int trajectory_count;
    NamedValue *rmse; /* per measured state or output; NAN where nothing was measured after the warm-up */
    int rmse_count;
    int warmup;
    LogHolds holds;
    OutlierRows outliers; /* left out of `rmse`, and of the warm-up if they show with no model */
    Gaps gaps;            /* after a sitting's, the trajectory goes on from a fresh start */
    FitReport report;
    PredictionBands bands;            /* if they were asked for */
    Records logged;                   /* the data, with a run for each trajectory */
    Records compared;                 /* the same rows without outliers */
    const double *predicted, *errors; /* laid out as the measurements; the second as in noise/residuals.h */
} Prediction;

/* Checks a request, and its data against the system, without running it. Errors' paths are the request's. */
bool predict_validate(Arena *arena, const PredictRequest *request, Error *error);

bool predict(Arena *arena, const PredictRequest *request, const Monitor *monitor, Prediction *result,
             Error *error);

/* Of a valid request. */
Footprint predict_footprint(const PredictRequest *request);
