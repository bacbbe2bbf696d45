/* Writing a scenario's numbers into its program's bounds and penalties. */
#pragma once

#include "transcribe/shooting.h"

/* Takes the scenario's start, and the constraints' ranges and penalties, as they are now. */
void bounds_set(const Shooting *shooting);
/* After that: the control before the start began to act this long before it, rather than one step. */
void bounds_set_first_gap(const Shooting *shooting, double gap);
/* After that: the steps from `first` on have no length. Their controls do nothing, so they need bounds to be
 * determined at all; those that lack them are kept around `near`. */
void bounds_set_idle_steps(const Shooting *shooting, int first, const double *near);

/* Of the scenario's steps, on the clock. */
static inline double bounds_mean_duration(const Shooting *shooting) {
    return (shooting->free_time ? 1 : shooting->scenario->horizon.min) / shooting->scenario->steps;
}

/* A soft limit costs by real time. Under a free horizon, its row is therefore the final time times the
 * distance from its origin. */
static inline bool bounds_is_weighted(const Shooting *shooting, const ConstraintRow *row) {
    return scenario_stretches(shooting->scenario) && constraint_is_ongoing(row) && row->penalty > 0 &&
           row->penalty != PENALTY_ELASTIC;
}

static inline double bounds_origin(const ConstraintRow *row) {
    return isfinite(row->range.min) ? row->range.min : row->range.max;
}
