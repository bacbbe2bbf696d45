/* What a model knows of its own errors, laid out for a system. A name that the system lacks is passed over.
 */
#pragma once

#include "model/model.h"

/* The model may be NULL. Of a state or, past those, an output: its sensor's standard deviation, or NAN. */
double fitted_sensor_noise(const Model *model, const System *system, int channel);

/* The covariance that the states gain in unit time, as a square matrix with rows `stride` apart; or NULL if
 * the model says nothing of it. */
double *fitted_process_covariance(Arena *arena, const Model *model, const System *system, int stride);

/* Half the range that a black box's state had in its data, or 0. */
double fitted_state_scale(const Model *model, const System *system, int state);
