/* A controller's delays. What is on its way, from the controls' history and the inputs' past, becomes the
 * forecast of each delay's setting. So the filter and the plan follow it as they do any series with times. */
#pragma once

#include "delay/history.h"
#include "filter/forecast.h"

/* A scenario's delay by a time of its own. Its settings are further series of the forecast. */
typedef struct {
    Delay delay;
    double time;
} FurtherDelay;

typedef struct {
    const Scenario *scenario;
    Forecast *forecast;
    History *history;
    Forecast
        *pasts; /* per input that is delayed: what it has been, and then its forecast; NULL without delays */
    Arena *scratch;
    LIST(FurtherDelay) further; /* each delays a control, or an input that the system delays too */
} Arrivals;

Arrivals arrivals_create(Arena *arena, const Scenario *scenario, Forecast *forecast, History *history);

void arrivals_add(Arena *arena, Arrivals *arrivals, FurtherDelay delay);

/* `disturbances` are as in EstimatorSpec. Errors' paths are the request's, here and below. */
bool arrivals_check_spec(const Scenario *scenario, const double *disturbances, Error *error);
/* Of changes to the settings, with count 0 for none. May be NULL. */
bool arrivals_check_changes(const Arrivals *arrivals, const Signal *changes, Error *error);

/* The longest dead time, or 0. */
double arrivals_longest(const Arrivals *arrivals);
/* Makes the inputs' past so much later. */
void arrivals_shift(const Arrivals *arrivals, double shift);

/* For the filter, which is to go from the last step's time to this one's. The first is NAN if there is no
 * past. */
void arrivals_update_past(const Arrivals *arrivals, double before, double now);
/* For a plan from `start`, once the forecasts are the step's. Its nodes count from there. */
void arrivals_update_plan(const Arrivals *arrivals, bool has_past, double now, double start, Times nodes);
