/* Choosing which of a system's declared starts a fit of parameters takes as known. */
#pragma once

#include "calibrate/calibration.h"
#include "noise/noise_fit.h"

/* Sets the calibration's known starts to all that the policy allows. With `auto`, that is less the
 * trajectories whose first rows are plainly elsewhere. */
void start_choice_assume(Arena *arena, const Calibration *calibration);

/* With `auto`, tests a fitted candidate's starts, and fits it again while that changes which are known. */
void start_choice_settle(Arena *arena, Calibration *calibration, CandidateFit *candidate);

/* Free runs take a disturbance soon after a start for another start. So under process noise, the filter
 * judges anew those that were `assumed` and given up. True if it restores any to the candidate, which is then
 * fitted again. `judged` is the estimate that the noise belongs to. */
bool start_choice_restore(Arena *arena, Calibration *calibration, const bool *assumed, const NoiseFit *noise,
                          const Estimate *judged, CandidateFit *candidate);

/* How many declared starts are not known. */
int start_choice_given_up(const Calibration *calibration, const bool *known);
