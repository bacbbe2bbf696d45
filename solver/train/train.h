/* Fits a model to measured data by maximum likelihood. */
#pragma once

#include "base/footprint.h"
#include "blackbox/summary.h"
#include "calibrate/findings.h"
#include "data/records.h"
#include "fit/curve.h"
#include "learner/request.h"
#include "report/report.h"
#include "review/review.h"

typedef struct {
    const char **items;
    int count;
} NameList;

typedef struct {
    Model model;
    NamedValue *rmse; /* of a free run, per measured state or output; not finite if the run blew up */
    int rmse_count;
    int scored_rows;      /* by that run: all that were fitted, unless time ran out */
    NamedValue *baseline; /* per channel, the best linear model's fit in per cent; may be NULL */
    NameList hidden, ignored_columns;
    LogReview review;
    /* Parametric only. Errors go with model.parameters. They are not finite for unidentifiable ones, and
     * zero for those that start_from set and that were not fitted again. */
    double *standard_errors;
    double *covariance; /* of the first `fitted` of them; see fit/uncertainty.h */
    int fitted;
    NameList unidentifiable;
    FitReport report;
    Findings findings;
    const char *status;  /* one of FIT_STATUS_NAMES */
    Optimizer optimizer; /* never OPTIMIZER_AUTO */
    BlackBoxSummary selection;
    LossCurve *curve;
    int rows, held_back_rows; /* that were fitted in the end, and of those, held back at first */
    int iterations;
    Integrator integrator; /* never INTEGRATOR_AUTO */
    int substeps;          /* in an interval of average length */
    int window;            /* the most rows that the model was fitted to run freely for */
} TrainResult;

/* Reads a request's data, and checks the model that it asks for. Errors' paths are the request's. */
bool train_read_data(Arena *arena, const TrainRequest *request, Records *records, Error *error);

/* Checks a request, and its data against the system, without training. Errors' paths are the request's. */
bool train_validate(Arena *arena, const TrainRequest *request, Error *error);

/* Past the monitor's deadline it returns the best model so far; when cancelled, ERROR_STOPPED. */
bool train(Arena *arena, const TrainRequest *request, const Monitor *monitor, TrainResult *result,
           Error *error);

/* Allocates as much as training on a valid request would, and returns a model of the right shape. */
Model train_dry_run(Arena *arena, const TrainRequest *request);

/* A copy that shares only names with the original, whose arena may then be rewound. */
TrainResult train_result_copy(Arena *arena, const TrainResult *training);
