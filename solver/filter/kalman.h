/* The extended Kalman filter, kept within bounds. Disturbances are further states that drift at random. */
#pragma once

#include "filter/process_model.h"
#include "filter/projection.h"
#include "filter/spec.h"

/* All that the filter knows at one moment. */
typedef struct {
    Belief belief;
    double *evidence; /* per state, that it really is beyond a bound; it follows the belief in memory */
} Knowledge;

typedef struct {
    const ProcessModel *process;
    int channels; /* the states, then the outputs */
    Knowledge now;
    Knowledge prior;      /* before the latest measurements, so that they can be taken back */
    bool rejected;        /* the latest measurements were too far out to believe */
    bool fresh;           /* the prior is the first guess */
    int recurrence_steps; /* for which another jump would be the last one recurring */
    double doubt;         /* by which the last jump multiplied the deviations */

    /* Per unknown. */
    double *first, *first_deviation; /* the belief before any measurement */
    double *lost_deviation;          /* the belief's, once the filter has lost track */
    double *lower, *upper;           /* the bounds that the latest belief was kept within */
    /* Per channel. */
    double *noise, *scales;
    bool *told; /* its noise is no default */

    bool *guessed;   /* per state: nobody said where it starts */
    double *drift;   /* the covariance that the unknowns gain in unit time */
    double *drifted; /* the covariance that the latest prediction added */
    double *scratch, *matrices;
    Projection projection;
} Kalman;

/* What became of a step's measurements. */
typedef enum {
    UPDATE_TAKEN,
    UPDATE_PASSED_OVER,
    UPDATE_RESTARTED, /* they showed the past to be no guide: the plant has jumped, or broken a bound */
} KalmanUpdate;

static const double TRUSTED_FRACTION = 1e-6; /* of its scale: the noise of a state that is given */

static inline int kalman_states(const Kalman *filter) {
    return filter->process->system->spec.state_count;
}

/* Only its memory, for kalman_create() in tuning.h. */
Kalman kalman_allocate(Arena *arena, const ProcessModel *process, const double *first, const double *scales);
/* Where an unknown is thought to be before any measurement. */
double kalman_first_mean(const Kalman *filter, int unknown, double time);

/* Forgets all measurements. */
void kalman_reset(Kalman *filter, double time);
/* Forgets what was learned of a setting, which has just been given. False if it is not estimated. */
bool kalman_reset_setting(Kalman *filter, int setting, double time);

/* False if the filter lost track, and began again. `passage` may be NULL. */
bool kalman_predict(Kalman *filter, double from, double to, Passage *passage);
/* Undoes the latest measurements. */
void kalman_take_back(Kalman *filter);
/* A value per channel, or NAN; or NULL for none. */
KalmanUpdate kalman_measure(Kalman *filter, const double *measurements, double time);
/* A state that is trusted as it is, but for whole turns. Only the disturbances are filtered. */
void kalman_take_state(Kalman *filter, const double *state, double time);

/* All that it has learned, as so many numbers. */
int kalman_saved_count(const Kalman *filter);
void kalman_save(const Kalman *filter, double *numbers);
bool kalman_can_restore(const Kalman *filter, const double *numbers);
void kalman_restore(Kalman *filter, const double *numbers);
