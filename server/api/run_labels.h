/* The user's own labels for the trajectories of a request's data. */
#pragma once

#include "common/text.h"
#include "data/reading.h"

/* One for each trajectory, or NULL if the data has none. A label that an earlier data set has too gets its
 * own set's number, as in "west (2)", so that a download keeps them apart. */
const RunLabel *distinct_run_labels(Arena *arena, const System *system, const DataSource *data);
/* Adds "label" to the open object. */
void write_run_label(Text *out, RunLabel label);
