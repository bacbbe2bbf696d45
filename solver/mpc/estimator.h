/* The extended Kalman filter. Disturbances are further states that wander at random. */
#pragma once

#include "mpc/controller.h"
#include "mpc/motion.h"

typedef struct {
    double *mean, *covariance;
} Belief;

typedef struct {
    const Motion *motion;
    int channels; /* the states, then the outputs */
    Belief belief;
    Belief prior;           /* before the latest measurements, so that they can be taken back */
    double *first, *spread; /* per unknown: the belief before any measurement */
    double *wander;         /* per unknown: its variance per unit time */
    double *noise, *scales; /* per channel */
    bool doubted;           /* the latest measurements were too far out to believe */
    double *scratch;
} Estimator;

/* `first` is where the states are thought to start, and `scales` how large each channel is; the default
 * noises are shares of those. */
Estimator estimator_create(Arena *arena, const Motion *motion, const EstimatorSpec *spec, const double *first,
                           const double *scales, double horizon);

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
