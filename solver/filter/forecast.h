/* A controller's settings and bounds over time: each a constant, or a series that moves along as time passes.
 * They are numbered: the settings, then the min of each state and control, then the max. */
#pragma once

#include "model/scenario.h"

typedef struct Forecast Forecast;

static inline int forecast_bound(const System *system, int variable, bool upper) {
    return system->setting_count + upper * system->first_setting + variable;
}

/* A series without times has a value per step of the scenario, which must last. Those start at the first call
 * of forecast_anchor(). */
Forecast *forecast_create(Arena *arena, const Scenario *scenario);
/* `since` is when the series starts, or NAN for the next anchor. */
void forecast_set(Forecast *forecast, int index, Signal signal, double since);
/* Series that have not started by now start now. */
void forecast_anchor(Forecast *forecast, double time);

/* As it was set. It lasts until it is set again. */
Signal forecast_signal(const Forecast *forecast, int index);
double forecast_since(const Forecast *forecast, int index);
/* After its end, a series keeps its last value. */
double forecast_at(const Forecast *forecast, int index, double time);
void forecast_fill(const Forecast *forecast, int index, const double *times, int count, double *values);
/* As a signal with times, which is right within a span. It is in the arena, or shares the series' memory. */
Signal forecast_window(Arena *arena, const Forecast *forecast, int index, Interval span);
