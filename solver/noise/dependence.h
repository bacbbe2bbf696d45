/* Whether a series can be foretold from its own past, or from another's (Granger's test).
 *
 * It is regressed on sums over lags that double in width, so that a few terms reach far back. Unlike a sum of
 * squared cross-correlations, that keeps its rate of false alarms whatever the colour of the other series. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

typedef struct {
    double share;    /* of the variance that the past explains, less what it would by chance */
    double p_value;  /* both are NAN if there are too few values to tell */
    double variance; /* that it explains */
} Dependence;

typedef struct {
    const double *values;
    const int *ages; /* per value: how many come before it in its trajectory */
    int count;
    bool smooth; /* it may be, as an input is; then it takes more of its own past to foretell it */
} TestedSeries;

/* The series is taken to have a mean of zero, so an offset counts as a dependence. */
Dependence dependence_on_own_past(Arena *arena, TestedSeries series);
/* What the other's past, from `first_lag` back, explains beyond the series' own. */
Dependence dependence_on_other(Arena *arena, TestedSeries series, const double *other, int first_lag);

/* Allocates what a test of so many values would. */
void dependence_dry_run(Arena *arena, int count);
