/* What a linear model's free run leaves of an output: white noise, and a disturbance that decays from one
 * value to the next. Fitting a filter's innovations of that keeps the model's modes from imitating it. */
#pragma once

#include <math.h>

typedef struct {
    double decay; /* from one value to the next */
    double ratio; /* of its variance to the white noise's; 0 for none */
} OutputDisturbance;

/* A step of its Kalman filter. The estimate's variance is over the noise's, and `ratio` at a start. */
typedef struct {
    double gain, scale; /* the second gives an innovation the variance of the noise */
} DisturbanceGain;

static inline DisturbanceGain disturbance_step(OutputDisturbance disturbance, double *variance) {
    const double share = 1 / (1 + *variance), gain = *variance * share;
    const double kept = disturbance.decay * disturbance.decay;
    *variance = kept * gain + (1 - kept) * disturbance.ratio;
    return (DisturbanceGain){gain, sqrt(share)};
}

typedef struct {
    OutputDisturbance disturbance;
    double variance;    /* of the innovations, as their geometric mean */
    double white;       /* that of the noise */
    double correlation; /* between one innovation and the next */
    double unfiltered;  /* the errors' own mean square */
} ErrorFit;

typedef struct {
    const double *values;
    const int *ends; /* of each stretch, at whose start the filter knows nothing */
    int stretches;
} ErrorSeries;

ErrorFit disturbance_filter(ErrorSeries errors, OutputDisturbance disturbance);
/* The likeliest near `first`; or none, if that explains the errors nearly as well. */
ErrorFit disturbance_fit(ErrorSeries errors, OutputDisturbance first);
