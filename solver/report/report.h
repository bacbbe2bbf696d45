/* What a result says of how well a model explains its data. */
#pragma once

#include "report/free_fit.h"
#include "report/steps_ahead.h"

typedef struct {
    FreeFit fit;
    StepsAhead ahead;    /* none in a prediction */
    ResidualTests tests; /* empty if the errors are negligible, or if time ran out */
    const char **inputs; /* the names of the tests' */
    const char *verdict; /* on the tests, in words */
    const char *reason;  /* why the model does not explain the data; NULL if it does */

    /* Of a training. */
    bool process_noise, unpredictable; /* the last: it was not fitted to run through whole trajectories */
    bool exact, refitted;              /* see NoiseFit */
    double *coloured, *colour_times;   /* per channel: that noise's deviation and time constant; or NULL */
} FitReport;

/* For the errors of a free run, as free_fit_measure() takes them. */
FitReport report_prediction(Arena *arena, const Records *records, const double *errors,
                            const Monitor *monitor);
FitReport report_training(Arena *arena, const Flow *flow, const Estimate *estimate, const NoiseFit *noise,
                          FreeFit fit, const Monitor *monitor);

/* Its standard deviations by name, as a model keeps them. */
NoiseLevels report_noise_levels(Arena *arena, const Records *records, const NoiseFit *noise);

/* A copy that shares only names with the original. */
FitReport report_copy(Arena *arena, const FitReport *report);
