/* Choosing which of a system's declared starts a fit of parameters takes as known. */
#pragma once

#include "calibrate/calibration.h"

/* Sets the calibration's known starts to all that the policy allows. With `auto`, that is less the
 * trajectories whose first rows are plainly elsewhere. */
void start_choice_assume(Arena *arena, const Calibration *calibration);

/* With `auto`, tests a fitted candidate's starts, and fits it again while that changes which are known. */
void start_choice_settle(Arena *arena, Calibration *calibration, CandidateFit *candidate);

/* How many declared starts are not known. */
int start_choice_given_up(const Calibration *calibration, const bool *known);
