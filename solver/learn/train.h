/* Fits a model to measured data by maximum likelihood. */
#pragma once

#include <stdint.h>

#include "base/monitor.h"
#include "learn/table.h"
#include "model/model.h"

/* A step of training costs the cube of these. */
enum { MAX_FITTED_PARAMETERS = 200, MAX_TRAINED_WEIGHTS = 5000 };

typedef struct {
    const char *name;
    double guess;    /* NAN: the value in start_from, else in the system */
    double min, max; /* infinite when absent */
} FittedParameter;

typedef struct {
    const System *system;
    DataSource data;
    ModelKind kind;
    FittedParameter *fit; /* parametric */
    int fit_count;
    int *hidden; /* neural: the widths of the hidden layers; NULL for the default */
    int hidden_count;
    Activation activation; /* neural; the caller's default is tanh */
    bool residual;
    const Model *start_from; /* may be NULL */
    uint64_t seed;
} TrainRequest;

typedef struct {
    const char **items;
    int count;
} NameList;

typedef struct {
    Model model;
    NamedValue *rmse; /* of a free run, per measured state or output; not finite if the run blew up */
    int rmse_count;
    NameList hidden, ignored_columns;
    /* Parametric only. Errors go with model.parameters. They are not finite for unidentifiable ones, and
     * zero for those that start_from set and that were not fitted again. */
    double *standard_errors;
    NameList unidentifiable;
    const char *status; /* "converged", "inaccurate", "stalled", "iteration_limit" or "time_limit" */
    int iterations;
    int substeps; /* of RK4, in an interval of average length */
    int window;   /* the most rows that the model was fitted to run freely for */
} Training;

/* Checks a request, and its data against the system, without training. Errors' paths are the request's. */
bool train_validate(Arena *arena, const TrainRequest *request, Error *error);

/* Past the monitor's deadline it returns the best model so far; when cancelled, ERROR_STOPPED. */
bool train(Arena *arena, const TrainRequest *request, const Monitor *monitor, Training *result, Error *error);
