/* Parameters with a value for each trajectory. Each becomes a state that stands still, so it is one of its
 * trajectory's own unknowns, and time and memory stay linear in the trajectories. */
#pragma once

#include "fit/estimate.h"

/* The records for a system in which each of these settings is a further state, with its name, bounds and
 * guess. */
Records per_trajectory_records(Arena *arena, const Records *records, const Variable *parameters, int count);

/* The estimate's parameters, and then the median over the trajectories of each constant state. */
void per_trajectory_typical(Arena *arena, const Flow *flow, const Estimate *estimate, double *values);

/* The standard errors of the constant states: errors[state * trajectories + trajectory], counting from the
 * first such state. They allow for the errors' correlation time. Infinite where the data cannot tell; NAN if
 * the monitor stops the work. */
void per_trajectory_errors(Arena *arena, const Flow *flow, const Estimate *estimate, const Monitor *monitor,
                           double *errors);
