/* The noise in a fit's data, and the parameters that are likeliest under it.
 *
 * A fit takes its errors to be white. If they are not, process noise and coloured noise are tried, by the
 * likelihood of a filter's innovations; docs/noise.md has the reasons. */
#pragma once

#include "fit/fit.h"
#include "noise/levels.h"
#include "noise/residuals.h"

typedef struct {
    NoiseKind kind;
    Levels levels;
    bool refitted; /* the estimate's parameters are now those of the filter's likelihood */
    double
        *covariance; /* of the estimate's parameters, as in uncertainty.h; NULL where the errors are white */
    bool lacked_memory;      /* for the filter */
    bool exact;              /* the errors are too small to judge, so there are no tests */
    ResidualTests tests;     /* of the innovations, or without a filter of the errors; may be empty */
    Windows stretches;       /* a sample of the data, */
    const double *path;      /* on which this has the states, as well as the rows up to each tell them */
    const double *scales;    /* of a filter; see innovations.h */
    double *constant_errors; /* standard errors, per constant state and then per trajectory; may be NULL */
} NoiseFit;

/* May move the estimate, within the fitter's bounds. With a flow that learns nothing, it only finds the
 * levels. `guess` is a second start for the parameters, and may be NULL. */
NoiseFit noise_fit(Arena *arena, Fitter *fitter, const double *guess, Estimate *estimate);

/* Lays out the choice of the kind of noise, under a monitor that has stopped. */
void noise_dry_run(Arena *arena, Fitter *fitter, Estimate *estimate);

/* The filter's negative log-likelihood on the sample, under the starts that the flow knows now. */
double noise_cost(Arena *arena, const Fitter *fitter, const Estimate *estimate, const NoiseFit *noise);

/* The standard deviation of a channel's noise, white and coloured together, in its own unit. */
double noise_of_channel(const NoiseFit *noise, const Records *records, int channel);

/* That of the noise fit, or else that of independent errors. If errors correlate, and yet no filter could be
 * fitted, it is widened by their correlation time. */
double *noise_covariance(Arena *arena, const NoiseFit *noise, const Flow *flow, const Estimate *estimate,
                         const Monitor *monitor);
