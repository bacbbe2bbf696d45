/* Maximises the likelihood of a filter's innovations over parameters and noise levels, by Fisher's scoring.
 */
#pragma once

#include "fit/fit.h"
#include "noise/levels.h"

typedef struct {
    NoiseKind kind;
    double *parameters;
    Levels levels;
    const double *least_process; /* per state: a bound on that level */
    double cost;                 /* the negative log-likelihood; infinite if the filter could not run */
    int free_levels;
    FitStatus status;
    double *path;               /* like an estimate's; on the stretches, the filter's states */
    double *residuals;          /* see residuals.h */
    double *covariance;         /* of the parameters; see uncertainty.h */
    double *constant_variances; /* may be NULL; see FilterOutputs */
} FilterFit;

/* Improves a fit whose arrays are all in place. The estimate gives the integration and the stretches' starts;
 * `scales` are as in innovations.h. */
void scoring_run(Arena *arena, Fitter *fitter, const Estimate *estimate, Windows stretches,
                 const double *scales, FilterFit *fit);

/* The cost of such a fit as it stands. */
double scoring_cost(Arena *arena, const Fitter *fitter, const Estimate *estimate, Windows stretches,
                    const double *scales, const FilterFit *fit);

/* The most that the log-likelihood gains by process noise in the proportions of `levels`, at the estimate's
 * parameters and along its path. That takes one linearisation, and finds noise too weak to show in the
 * errors' correlations. */
double scoring_probe(Arena *arena, const Fitter *fitter, const Estimate *estimate, Windows stretches,
                     const double *scales, Levels levels);
