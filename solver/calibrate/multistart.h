/* The search for a calibration's best fit. It begins from the guess; random_starts.h may take it further. */
#pragma once

#include "calibrate/calibration.h"

static const double GUESS_PROGRESS = 0.6; /* the fraction of the work that the first fit is reported as */

typedef struct {
    CandidateFit best;
    const double *guess; /* a calibration's values */
    const bool *assumed; /* the starts that are known to begin with */
    bool guess_ran;      /* without a blow-up, and not at the most substeps */
} Multistart;

/* With nothing fitted yet. The calibration's known starts are those to assume. */
Multistart multistart_create(Arena *arena, const Calibration *calibration, const double *guess);

/* Tests a fitted candidate's starts, and copies it to `best` if it is better. */
void multistart_consider(Arena *arena, Calibration *calibration, CandidateFit *candidate, CandidateFit *best);
/* One fit, which is then considered. False on a blow-up, or at the most substeps. */
bool multistart_try(Arena *arena, Calibration *calibration, Multistart *search, Schedule schedule,
                    const double *values);

/* Whether the best leaves only noise, or time is up. */
bool multistart_is_done(const Calibration *calibration, const Multistart *search);
/* Whether that holds, or the errors are at least small in every channel. */
bool multistart_is_decent(const Calibration *calibration, const Multistart *search);

void multistart_from_guess(Arena *arena, Calibration *calibration, Multistart *search);
/* Integrates the best as finely as it needs, and leaves its known starts in the calibration. */
void multistart_finish(Arena *arena, Calibration *calibration, Multistart *search);
