/* What end-to-end learning gives. */
#pragma once

#include "fit/estimate.h"
#include "plan/plan.h"
#include "train/train.h"

enum { MOST_SNAPSHOTS = 16 };

/* How well the model plans a demonstration when it is asked afresh. A loss is the root mean square of the
 * controls' differences from the expert's, as fractions of their ranges. */
typedef struct {
    PlanStatus status;
    double loss;
} Evaluation;

/* The plan for the first demonstration at some point in the training. */
typedef struct {
    int iteration;
    Evaluation evaluation;
    double *controls; /* controls[i * steps + k] */
} Snapshot;

typedef struct {
    Model model;
    FitStatus status;
    double loss;                               /* over all demonstrations */
    Evaluation *evaluations;                   /* per demonstration */
    int demonstrations, failed_demonstrations; /* the latter's evaluations are not optimal */
    NameList ignored_columns;

    int attempts, iterations;
    int solves, failed_solves;
    LossCurve *curve; /* with the loss of the plans that were differentiated; no windows or validation */
    Snapshot snapshots[MOST_SNAPSHOTS]; /* from the attempt that gave the model */
    int snapshot_count, snapshot_steps;
    IntegratorChoice integration;
} Imitation;
