/* End-to-end learning: fits a model so that its own plans are an expert's demonstrations. */
#pragma once

#include "fit/estimate.h"
#include "plan/plan.h"
#include "train/train.h"

typedef enum { GRADIENT_IMPLICIT, GRADIENT_UNROLLED, GRADIENT_COUNT } Gradient;

extern const char *const GRADIENT_NAMES[GRADIENT_COUNT];

enum { MOST_SNAPSHOTS = 16 };

/* How well the model plans a demonstration when it is asked afresh. A loss is the root mean square of the
 * controls' differences from the expert's, as shares of their ranges. */
typedef struct {
    PlanStatus status;
    double loss;
} Recital;

/* The plan for the first demonstration at some point in the training. */
typedef struct {
    int iteration;
    Recital recital;
    double *controls; /* controls[i * steps + k] */
} Snapshot;

typedef struct Imitation {
    Model model;
    FitStatus status;
    double loss;                               /* over all demonstrations */
    Recital *recitals;                         /* per demonstration */
    int demonstrations, failed_demonstrations; /* the latter's recitals are not optimal */
    NameList ignored_columns;

    int attempts, iterations;
    int solves, failed_solves;
    LossCurve *curve; /* with the loss of the plans that were differentiated; no windows or validation */
    Snapshot snapshots[MOST_SNAPSHOTS]; /* from the attempt that gave the model */
    int snapshot_count, snapshot_steps;
} Imitation;

/* Of the request's options for training, only `updates` and `learning_rate` count, and only when unrolling.
 * Errors' paths are the request's. */
bool imitate_validate(Arena *arena, const TrainRequest *request, Gradient gradient, Error *error);

/* Past the monitor's deadline it returns the best model so far; when cancelled, ERROR_STOPPED. */
bool imitate(Arena *arena, const TrainRequest *request, Gradient gradient, const Monitor *monitor,
             Imitation *result, Error *error);

/* As train_dry_run(). */
Model imitate_dry_run(Arena *arena, const TrainRequest *request, Gradient gradient);
