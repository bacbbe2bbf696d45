/* Where the search for noise levels starts, from the errors of a fit that took them for white. */
#pragma once

#include "fit/estimate.h"
#include "noise/levels.h"

typedef struct {
    Levels levels;         /* of every kind, and rather too high, since one that is too low has no gradient */
    double *scales;        /* per state: see innovations_create() */
    double *least_process; /* per state: a bound on that level */
} LevelGuess;

/* `errors` are in spreads; see residuals.h. */
LevelGuess level_guess_create(Arena *arena, const Flow *flow, const Estimate *estimate, const double *errors);
