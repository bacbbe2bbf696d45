/* Fits a model to measured data by maximum likelihood. */
#pragma once

#include <stdint.h>

#include "base/footprint.h"
#include "data/table.h"
#include "fit/curve.h"
#include "fit/discount.h"
#include "model/model.h"

/* A step of Levenberg-Marquardt costs the cube of these. */
enum { MAX_FITTED_PARAMETERS = 200, MAX_LEVENBERG_WEIGHTS = 5000 };
enum { MAX_UPDATES = 100000000, MAX_BATCH = 1024, MAX_WINDOW = 2048 };

typedef enum {
    OPTIMIZER_AUTO,
    OPTIMIZER_LEVENBERG_MARQUARDT,
    OPTIMIZER_ADAM,
    OPTIMIZER_SGD,
    OPTIMIZER_MOMENTUM,
    OPTIMIZER_NESTEROV,
    OPTIMIZER_COUNT
} Optimizer;

extern const char *const OPTIMIZER_NAMES[OPTIMIZER_COUNT];

/* Zero is the default of each. */
typedef struct {
    int updates, batch_size;
    int window; /* steps from row to row */
    double learning_rate;
} MinibatchOptions;

/* The name of one that is not at its default, or NULL. */
const char *minibatch_option_given(MinibatchOptions options);

typedef enum { FOCUS_AUTO, FOCUS_DATA, FOCUS_BOUNDS, FOCUS_COUNT } Focus;

extern const char *const FOCUS_NAMES[FOCUS_COUNT];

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
    Discount discount;

    /* The rest is for networks. */
    Optimizer optimizer;
    MinibatchOptions minibatch;
    const double *validation; /* the share of the data to hold back; NULL for the default */
    Focus focus;
} TrainRequest;

typedef struct {
    const char **items;
    int count;
} NameList;

typedef struct {
    Model model;
    NamedValue *rmse; /* of a free run, per measured state or output; not finite if the run blew up */
    int rmse_count;
    int scored_rows; /* by that run: all that were fitted, unless time ran out */
    NameList hidden, ignored_columns;
    /* Parametric only. Errors go with model.parameters. They are not finite for unidentifiable ones, and
     * zero for those that start_from set and that were not fitted again. */
    double *standard_errors;
    NameList unidentifiable;
    const char *status;  /* one of FIT_STATUS_NAMES */
    Optimizer optimizer; /* never OPTIMIZER_AUTO */
    LossCurve *curve;
    int rows, held_back_rows; /* that were fitted in the end, and of those, held back at first */
    int iterations;
    int substeps; /* of RK4, in an interval of average length */
    int window;   /* the most rows that the model was fitted to run freely for */
} Training;

/* Checks a request, and its data against the system, without training. Errors' paths are the request's. */
bool train_validate(Arena *arena, const TrainRequest *request, Error *error);

/* Past the monitor's deadline it returns the best model so far; when cancelled, ERROR_STOPPED. */
bool train(Arena *arena, const TrainRequest *request, const Monitor *monitor, Training *result, Error *error);

/* Allocates as much as training on a valid request would, and returns a model of the right shape. */
Model train_dry_run(Arena *arena, const TrainRequest *request);

/* One that shares only names with the original, whose arena may then be rewound. */
Training training_copy(Arena *arena, const Training *training);
