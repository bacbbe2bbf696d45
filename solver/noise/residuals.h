/* What a model leaves of the data, and whether that is only noise. */
#pragma once

#include "fit/rollout.h"
#include "noise/dependence.h"

/* Residuals are laid out like the records' measurements, with NAN where there is none. */
double *residuals_create(Arena *arena, const Records *records);
/* Writes the errors of a rollout's latest run, in spreads. They are infinite where it blew up. */
void residuals_take(const Rollout *rollout, double *residuals);

/* The windows, or if they have over `rows` in all, pieces of them that have about so many. */
Windows residuals_sample(Arena *arena, Windows windows, int rows);

typedef struct {
    Dependence dependence;
    bool correlated; /* of white noise, any one of a kind of test says so once in a hundred fits */
} ResidualTest;

typedef struct {
    int channels, inputs;   /* the inputs are the first of the forcing: all but the delays */
    ResidualTest *own_past; /* per channel */
    ResidualTest *on_input; /* per channel, then per input: on that input's past */
    bool *fed_back;         /* per input: it follows the residuals, as under feedback, */
    bool fed_back_later;    /* and some input does so in a later row, which no feedthrough explains */
} ResidualTests;

/* The work is bounded: of long data, only the first residuals of each channel are tested. */
ResidualTests residuals_test(Arena *arena, const Records *records, const double *residuals,
                             const Monitor *monitor);
/* Only `own_past`, which is much quicker. */
bool residuals_are_white(Arena *arena, const Records *records, const double *residuals);

/* The correlated test that explains most, or -1. */
int residuals_strongest(const ResidualTest *tests, int count);
/* The input whose past explains most of a channel's residuals, or -1 if they correlate with none. */
int residuals_likeliest_input(const ResidualTests *tests, int channel);
/* False only if it is beyond doubt that their own past, or an input's, explains over that share of them. */
bool residuals_leave_noise(const ResidualTests *tests, int channel, double least_share);
bool residuals_show_feedback(const ResidualTests *tests);
