/* Maximum likelihood on one set of windows.
 *
 * Errors are Gaussian, with a variance per channel that is mostly unknown. Steps of Levenberg-Marquardt
 * alternate with estimates of those variances, as docs/learning.md describes. */
#pragma once

#include "fit/curve.h"
#include "fit/discount.h"
#include "fit/estimate.h"

/* Scores an estimate on data that was held back from the fit. */
typedef struct {
    double (*loss)(Arena *arena, void *context, const Estimate *estimate, const Monitor *monitor);
    void *context;
} Validator;

/* What stays the same throughout a training. */
typedef struct {
    const Flow *flow;
    Integrator integrator;       /* as it was asked for: auto, RK4 or Radau */
    const double *lower, *upper; /* per parameter, and then per constant state; both may be NULL */
    const bool *logarithmic;     /* likewise, or NULL: which take their steps in logarithms */
    bool holds_constants;        /* the constant states keep the estimate's values */
    const double *prior_mean;    /* per weight of a network; NULL for parameters */
    double prior_precision;      /* the inverse variance of each */
    const double *prior_factors; /* NULL, or per weight what multiplies that */
    Validator validator;         /* may be zero; with one, a stage stops early */
    Discount discount;
    LossCurve *curve; /* may be NULL */
    const Monitor *monitor;
    const char *phase; /* for reports of progress */
    int iterations;    /* so far */
} Fitter;

typedef struct {
    Windows windows;
    int iterations;
    double tolerance;   /* a gain in log-likelihood that is not worth a step */
    double progress[2]; /* the fraction of all the work that is done, before and after */
} FitStage;

/* Improves an estimate that does not blow up on the stage's windows. */
void fit_stage(Arena *arena, Fitter *fitter, FitStage stage, Estimate *estimate);

/* NAN without a validator. */
double fit_validation_loss(Arena *arena, const Fitter *fitter, const Estimate *estimate);

/* Per residual: what it is multiplied by, so that each is about as large as the estimate's loss, and so that
 * its square counts `discount` times as much as one a row earlier. */
void fit_weights(const Estimate *estimate, const Rollout *rollout, double discount, double *weights);

/* The normal equations of a rollout's latest run under those weights, undiscounted. The structure's rows must
 * be as wide as the rollout's own. NULL if the monitor stops the work. */
NormalEquations *fit_linearize(Arena *arena, const Estimate *estimate, const Rollout *rollout,
                               BlockStructure structure);
