/* A controller's settings over time: each a constant, or a series that moves along as time passes. */
#pragma once

#include "model/scenario.h"

typedef struct Forecast Forecast;

/* A series has a value per `period`. They start at the first call of forecast_anchor(). */
Forecast *forecast_create(Arena *arena, const Scenario *scenario, double period);
/* `since` is when the series starts, or NAN for the next anchor. */
void forecast_set(Forecast *forecast, int setting, Signal signal, double since);
/* ForecastSeries that have not started by now start now. */
void forecast_anchor(Forecast *forecast, double time);

/* As it was set. It lasts until it is set again. */
Signal forecast_signal(const Forecast *forecast, int setting);
/* After its end, a series keeps its last value. */
double forecast_at(const Forecast *forecast, int setting, double time);
void forecast_fill(const Forecast *forecast, int setting, const double *times, int count, double *values);
