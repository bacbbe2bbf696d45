/* What train() needs of each kind of model. */
#pragma once

#include "blackbox/summary.h"
#include "fit/curve.h"
#include "fit/estimate.h"
#include "learner/request.h"
#include "noise/noise_fit.h"

typedef struct {
    Model model; /* with the estimate's parameters in it */
    const Flow *flow;
    Estimate estimate;
    int iterations;
    Optimizer optimizer;
    LossCurve *curve;
    int held_back_rows;
    const double *linear_rmse; /* per channel, if the learner has fitted the best linear model itself */
    const NoiseFit *noise;     /* NULL unless the learner has looked at that itself */
    const bool *known_starts;  /* of a fit of parameters: see known_starts_create() */
    BlackBoxSummary selection; /* of a network from a linear start */
} FitResult;

/* Errors' paths are the request's. Fitting is false only if every start that was tried blows up; when the
 * monitor stops it, the result is the best so far. */
typedef struct {
    bool (*check)(Arena *arena, const TrainRequest *request, const Records *records, Error *error);
    bool (*fit)(Arena *arena, const TrainRequest *request, const Records *records, const Monitor *monitor,
                FitResult *result);
} Learner;
