/* The parameters' covariance, averaged over the strength of the noise that is not white.
 *
 * A short log tells that strength poorly, and the likeliest is too low, since the parameters absorb some of
 * the noise. So each strength counts by its likelihood with the parameters integrated out, as in restricted
 * maximum likelihood. */
#pragma once

#include "fit/uncertainty.h"
#include "noise/innovations.h"

/* A filter whose model is linearised at the likeliest parameters and levels. */
typedef struct {
    const Linearized *model;
    InnovationFilter *filter;
    const double *parameters;
    Levels levels;
    double cost;
    Information information; /* there; its normal equations are then overwritten */
} FilterOptimum;

void marginal_covariance(Arena *arena, FilterOptimum optimum, const Monitor *monitor, double *covariance);

/* Half the logarithm of a covariance's determinant, of the part that is finite. */
double marginal_log_volume(Arena *arena, const double *covariance, int count);
/* Whether the same parameters have a finite variance in both. */
bool marginal_identifies_alike(const double *covariance, const double *other, int count);
