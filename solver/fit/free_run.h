/* Runs a model along the forcing of whole trajectories, with error control. */
#pragma once

#include "base/random.h"
#include "data/records.h"

/* `states` has a series per state, over all rows. Each trajectory starts from what its first row has, and is
 * NaN from where it blows up or the monitor stops it. */
void free_run(Arena *arena, const Records *records, const Model *model, const Monitor *monitor,
              double *states);
/* The same with the model's process noise, drawn at random. */
void free_run_with_noise(Arena *arena, const Records *records, const Model *model, Random *random,
                         const Monitor *monitor, double *states);
