/* A fit's current parameters, states and noise levels, and free runs from them. */
#pragma once

#include "fit/rollout.h"

typedef enum {
    FIT_CONVERGED,
    FIT_INACCURATE, /* converged, but the finest integration allowed is too coarse */
    FIT_STALLED,    /* the model is undefined wherever the fit would improve */
    FIT_EARLY_STOP, /* at the best fit to held-back data */
    FIT_ITERATION_LIMIT,
    FIT_TIME_LIMIT, /* or cancelled */
    FIT_POOR,       /* it does not explain the data; only a finished training says so */
    FIT_STATUS_COUNT
} FitStatus;

extern const char *const FIT_STATUS_NAMES[FIT_STATUS_COUNT];

/* A loss below this, a thousandth of the data's spread, is taken to mean data without noise. */
#define NOISELESS 1e-3

typedef struct {
    double *parameters;
    double *path;  /* path[row * states + i]; a constant state counts at its trajectory's first row */
    double *noise; /* per channel: the standard deviation of its errors, over its spread */
    double loss;   /* their geometric mean, so the lower the likelier; infinite before any fit */
    double validation_loss;  /* the loss on held-back data; NAN if there is none */
    double correlation_time; /* of the errors, in rows: 1 for white noise */
    Integration integration;
    int substeps;    /* that it was last seen to take, in an interval of average length */
    bool too_coarse; /* it is the finest allowed, and may not be accurate */
    int window;      /* measured rows in the windows that were last fitted; 0 before any fit */
    FitStatus status;
} Estimate;

/* Correlated errors carry less information than their number suggests, so a prior is inflated by this.
 * Without that, a network's test error on the cascaded tanks is 30% higher. */
double estimate_inflation(const Estimate *estimate);

/* What a prior's cost is multiplied by, beside the errors as fit_weights() weighs them. */
static inline double estimate_prior_weight(const Estimate *estimate) {
    return square(estimate->loss) * estimate_inflation(estimate);
}

/* Where a state is taken to be when nothing measured says otherwise. */
double estimate_default_state(const Variable *state);

/* Starts from some parameters, and a path through the measurements. */
Estimate estimate_create(Arena *arena, const Flow *flow, const double *parameters);

/* An estimate, run on some windows. */
typedef struct {
    const Rollout *rollout;
    double *unknowns; /* which end with the start states even where those are anchored */
    bool complete;    /* the monitor did not stop it */
    bool finite;      /* and no window blew up */
} EstimateRun;

EstimateRun estimate_run(Arena *arena, const Flow *flow, const Estimate *estimate, Windows windows,
                         Integration integration, const Monitor *monitor);

/* How many of a rollout's unknowns are fitted: known starts are not, and copies count once. */
int estimate_unknowns(const Rollout *rollout);

/* Runs each window from the path at its first row, and writes that run to the path. Returns each channel's
 * error after the first `skipped` rows of each, which is NAN if the monitor stops the run. */
NamedValue *estimate_run_freely(Arena *arena, const Flow *flow, const Estimate *estimate, Windows runs,
                                int skipped, const Monitor *monitor);

/* Into the arrays of an estimate for the same flow. */
void estimate_copy(const Flow *flow, const Estimate *from, Estimate *to);
