/* The uncertainty that a parametric model keeps of its training. */
#pragma once

#include "calibrate/findings.h"

typedef struct {
    const Model *model;   /* with the fitted parameters first, as in the findings */
    const Model *earlier; /* that it started from; may be NULL */
    const Flow *flow;
    const Estimate *estimate;
    const Findings *findings;
    const Interval *bounds;   /* per fitted parameter */
    const double *covariance; /* of the shared ones; see fit/uncertainty.h */
} ParameterEvidence;

Uncertainty parameter_spread(Arena *arena, const ParameterEvidence *fit, const Monitor *monitor);
