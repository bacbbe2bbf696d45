/* Controls that take only a few values, and keep each for at least their dwell time. */
#pragma once

#include "model/scenario.h"

/* A control as a plan begins. */
typedef struct {
    /* If NAN, whichever value comes first has been held long enough. If infinite, that begins with the plan.
     */
    double value;
    double wait; /* the time until it may change */
} Held;

/* Of a dwell time: a sum of steps that falls short by less is long enough. */
static const double DWELL_ROUNDING = 1e-6;

/* The first such control, or NULL. */
const Variable *values_find(const System *system);

/* A copy in which they may be anywhere between their bounds. */
Scenario values_relaxed(Arena *arena, const Scenario *scenario);
/* How many controls their relaxation may add. */
int values_most_weights(const System *system);

/* The indices of some of a control's values, from `first` up to `end`. */
typedef struct {
    int first, end;
} ValueRange;

/* Those within the bounds or, if there is none, the nearest. */
ValueRange values_within(const Variable *control, Interval bounds);
/* The one of those that is nearest to `wanted`. */
double values_nearest(const Variable *control, Interval bounds, double wanted);
/* The nearest of all. NAN stays as it is, and so does any number for a control without values. */
double values_snap(const Variable *control, double wanted);

/* Whether the bounds of a state or, past those, a control leave it a value. The error's path is a request's.
 */
bool values_check_bounds(const System *system, int variable, Interval bounds, Error *error);

/* Rounds a series in place, with each value's time in `times`. What is rounded off is carried on to the next
 * value, so that the mean is kept. */
void values_round_series(const Variable *control, const double *times, double *series, int count);
