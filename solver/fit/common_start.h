/* Noticing that trajectories were all started from the system's initial state.
 *
 * That is worth much where the system is unstable. A start state that is fitted to noisy data can make up for
 * almost any error in the model's unstable modes, and a plan from the true start then goes astray. */
#pragma once

#include "data/windows.h"

/* Marks the windows that open a trajectory at the initial state, if enough do, and if their first rows
 * scatter about it no more than the noise explains. `noise` is per channel, as a fraction of its spread. */
void common_start_find(const Records *records, Windows windows, const double *noise, bool *marks);
