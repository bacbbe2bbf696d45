/* The extended Kalman filter. Disturbances are further states that drift at random. */
#pragma once

#include "filter/process_model.h"

/* Any array may be NULL, and NAN asks for the default. */
typedef struct {
    double *measurement_noise; /* standard deviations: per state, then per output */
    double *process_noise;     /* per state: how far it strays from the model in unit time */
    /* What else to estimate: per state an offset to its rate, then per setting its value. 0 for no; otherwise
     * how far it drifts in unit time. */
    double *disturbances;
} EstimatorSpec;

typedef struct {
    double *mean, *covariance;
} Belief;

typedef struct {
    const ProcessModel *process;
    int channels; /* the states, then the outputs */
    Belief belief;
    Belief prior;                    /* before the latest measurements, so that they can be taken back */
    double *first, *first_deviation; /* per unknown: the belief before any measurement */
    double *drift;                   /* per unknown: its variance per unit time */
    double *noise, *scales;          /* per channel */
    bool rejected;                   /* the latest measurements were too far out to believe */
    double *scratch, *matrices;
} Estimator;

/* `first` is where the states are thought to start, and `scales` how large each channel is; the default
 * noises are fractions of those. */
Estimator estimator_create(Arena *arena, const ProcessModel *process, const EstimatorSpec *spec,
                           const double *first, const double *scales, double horizon);

/* Forgets all measurements. */
void estimator_reset(Estimator *estimator, double time);
/* Forgets what was learned of a setting, which has just been given. */
void estimator_reset_setting(Estimator *estimator, int setting, double time);

/* With equal times, this takes the latest measurements back. */
void estimator_predict(Estimator *estimator, double from, double to);
/* A value per channel, or NAN. */
void estimator_measure(Estimator *estimator, const double *measurements, double time);
/* A state that is trusted as it is. Only the disturbances are filtered. */
void estimator_take_state(Estimator *estimator, const double *state, double time);

/* All that it has learned, as so many numbers, which may be NAN or infinite. The count never changes. They do
 * not depend on the clock's origin. */
int estimator_saved_count(const Estimator *estimator);
void estimator_save(const Estimator *estimator, double *numbers);
/* Returns false, and changes nothing, if an estimator like this one cannot have saved them. */
bool estimator_restore(Estimator *estimator, const double *numbers, int count);
