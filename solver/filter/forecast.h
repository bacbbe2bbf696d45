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
/* A further series, after all of those. Returns its number. */
int forecast_add(Forecast *forecast, Signal signal);
/* `since` is when the series starts, or NAN for the next anchor. */
void forecast_set(Forecast *forecast, int index, Signal signal, double since);
/* Series that have not started by now start now. */
void forecast_anchor(Forecast *forecast, double time);
/* The same, as a step begins. Steps come so far apart, and one that is a little early for a value gets it. */
void forecast_tick(Forecast *forecast, double time, double pace);
/* The latest tick's time should have been so much later. */
void forecast_undo_tick(Forecast *forecast, double shift);
/* Starts every series with a value per step so much later. */
void forecast_shift(Forecast *forecast, double shift);
/* Of those series; NAN if none has started. */
double forecast_latest_start(const Forecast *forecast);
/* Makes any times of its own that a series has so much later. */
void forecast_shift_times(Forecast *forecast, int index, double shift);

/* As it was set. It lasts until it is set again. */
Signal forecast_signal(const Forecast *forecast, int index);
double forecast_since(const Forecast *forecast, int index);
/* After its end, a series keeps its last value. */
double forecast_at(const Forecast *forecast, int index, double time);
void forecast_fill(const Forecast *forecast, int index, const double *times, int count, double *values);
/* As a signal with times, which is right within a span. It is in the arena, or shares the series' memory. */
Signal forecast_window(Arena *arena, const Forecast *forecast, int index, Interval span);
