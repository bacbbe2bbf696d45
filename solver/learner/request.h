/* What a training is asked to do. */
#pragma once

#include <stdint.h>

#include "data/records.h"
#include "fit/discount.h"
#include "hybrid/function_prior.h"
#include "hybrid/placement.h"
#include "integrate/stepper.h"
#include "model/model.h"

/* A step of Levenberg-Marquardt costs the cube of its shared unknowns. */
enum { MAX_FITTED_PARAMETERS = 200, MAX_FUNCTION_WEIGHTS = 1900, MAX_LEVENBERG_WEIGHTS = 5000 };
enum { MAX_UPDATES = 100000000, MAX_BATCH = 1024, MAX_WINDOW = 2048, MAX_ORDER = 40 };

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
extern const char *const START_NAMES[START_POLICY_COUNT];

typedef struct {
    const char *name;
    double guess;    /* NAN: the value in start_from, else in the system */
    double min, max; /* infinite when absent */
    bool per_trajectory;
    /* Of an unknown function, whose guess is a constant. Without `hidden` or an activation, the defaults. */
    FunctionLayers layers;
    bool weight; /* it is one of a function's or a table's; see request_list_weights() */
} FittedParameter;

typedef struct {
    const System *system;
    DataSource data;
    ModelKind kind;
    FittedParameter *fit; /* parametric */
    int fit_count;
    FunctionPrior *function_prior; /* NULL, until request_after_lines() */
    int *hidden;                   /* neural: the widths of the hidden layers; NULL for the default */
    int hidden_count;
    Activation activation; /* neural; the caller's default is tanh */
    bool residual;
    /* There was only a log, so `system` is a black box whose states the learner replaces; see black_box.h. */
    bool free_order;
    int order;               /* of a black box: how many states it has, or 0 if that is to be chosen */
    const Model *start_from; /* may be NULL */
    StartPolicy start;
    NamedValue *noise; /* known standard deviations, by measured name */
    int noise_count;
    bool with_baseline;
    uint64_t seed;
    Discount discount;
    Integrator integrator; /* auto, RK4 or Radau */

    /* The rest is for networks. */
    Optimizer optimizer;
    MinibatchOptions minibatch;
    const double *validation; /* the fraction of the data to hold back; NULL for the default */
    Focus focus;
} TrainRequest;

static inline bool request_fits_functions(const TrainRequest *request) {
    bool any = false;
    for (int i = 0; i < request->fit_count; i++)
        any |= request->fit[i].weight;
    return any;
}

/* A copy whose start_from has these functions in place of its own. */
TrainRequest *request_with_functions(Arena *arena, const TrainRequest *request, LearnedFunction *functions);

/* Where a fitted parameter starts. `settings` are the system's under start_from. */
double parametric_guess(const TrainRequest *request, const double *settings, int index);
/* Those of all that it fits. */
double *parametric_guesses(Arena *arena, const TrainRequest *request);
/* The fitted parameters, and after them those of start_from that stay as they are. It has the functions of
 * that. */
Model parametric_model(Arena *arena, const TrainRequest *request, const double *values);
