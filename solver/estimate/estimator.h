/* A controller's estimator. The Kalman filter always runs. A moving horizon then improves on its estimate,
 * and falls back on it. */
#pragma once

#include "filter/kalman.h"

extern const char *const ESTIMATOR_KIND_NAMES[ESTIMATOR_KIND_COUNT];

typedef struct {
    Kalman filter;
    struct MovingHorizon *horizon; /* NULL for the filter alone */
    double *estimate;              /* per state: the mean, within even the bounds that the plant has broken */
} Estimator;

/* Errors' paths are the request's. */
bool estimator_check_spec(const System *system, const EstimatorSpec *spec, Error *error);
/* For a spec that names none. A black box is never quite right, so it has an offset to each control, up to as
 * many as it has outputs. Other systems have none: NULL. */
double *estimator_default_disturbances(Arena *arena, const System *system);
/* A generous bound on the bytes that it takes, with its process model, beyond those of a plain filter. */
double estimator_most_bytes(const Scenario *scenario, const EstimatorSpec *spec);

/* As kalman_create(). A moving horizon takes at most half of the time that the monitor has left. */
Estimator estimator_create(Arena *arena, const ProcessModel *process, const EstimatorSpec *spec,
                           const double *first, const double *scales, double horizon, const Monitor *monitor);

/* The unknowns to plan from. */
static inline const double *estimator_mean(const Estimator *estimator) {
    return estimator->filter.now.belief.mean;
}

/* Forgets all measurements. */
void estimator_reset(Estimator *estimator, double time);
/* Forgets what was learned of a setting, which has just been given. */
void estimator_reset_setting(Estimator *estimator, int setting, double time);

/* Whether even a state that is given needs a prediction: to find disturbances, or to count turns. */
bool estimator_always_predicts(const Estimator *estimator);
/* With equal times, this takes the latest measurements back. */
void estimator_predict(Estimator *estimator, double from, double to);
/* A value per channel, or NAN; or NULL for none. */
void estimator_measure(Estimator *estimator, const double *measurements, double time);
/* A state that is trusted as it is. Only the disturbances are filtered. */
void estimator_take_state(Estimator *estimator, const double *state, double time);

/* All that it has learned, as so many numbers, which may be NAN or infinite. The count never changes. They do
 * not depend on the clock's origin. */
int estimator_saved_count(const Estimator *estimator);
void estimator_save(const Estimator *estimator, double *numbers);
/* Returns false, and changes nothing, if an estimator like this one cannot have saved them. */
bool estimator_restore(Estimator *estimator, const double *numbers, int count);
