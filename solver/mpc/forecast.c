#include "mpc/forecast.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/rows.h"

/* On the heap, since a series may be replaced by a longer one for as long as the controller lives. */
typedef struct {
    double *numbers; /* the values, then any times */
    int capacity;
    Signal signal;
    double since;
} ForecastSeries;

struct Forecast {
    Arena *arena;
    ForecastSeries *series;
    int count;
    double period;
};

static void release(void *object) {
    const Forecast *forecast = object;
    for (int i = 0; i < forecast->count; i++)
        free(forecast->series[i].numbers);
}

Forecast *forecast_create(Arena *arena, const Scenario *scenario, double period) {
    Forecast *forecast = NEW(arena, Forecast, 1);
    const int count = scenario->system->setting_count;
    *forecast = (Forecast){arena, NEW(arena, ForecastSeries, count), count, period};
    arena_defer(arena, release, forecast);
    for (int i = 0; i < count; i++)
        forecast_set(forecast, i, scenario->settings[i], NAN);
    return forecast;
}

void forecast_set(Forecast *forecast, int setting, Signal signal, double since) {
    ForecastSeries *series = &forecast->series[setting];
    const int count = signal.times ? 2 * signal.count : signal.count;
    if (count > series->capacity) {
        double *larger = realloc(series->numbers, (size_t)count * sizeof(double));
        if (!larger)
            arena_raise(forecast->arena, ERROR_RESOURCE, "out of memory");
        series->numbers = larger;
        series->capacity = count;
    }
    const size_t bytes = (size_t)signal.count * sizeof(double);
    series->signal = (Signal){
        memcpy(series->numbers, signal.values, bytes), signal.count,
        signal.times ? memcpy(series->numbers + signal.count, signal.times, bytes) : NULL, signal.hold};
    series->since = since;
}

Signal forecast_signal(const Forecast *forecast, int setting) {
    return forecast->series[setting].signal;
}

void forecast_anchor(Forecast *forecast, double time) {
    for (int i = 0; i < forecast->count; i++)
        forecast->series[i].since = lesser(forecast->series[i].since, time);
}

double forecast_at(const Forecast *forecast, int setting, double time) {
    const ForecastSeries *series = &forecast->series[setting];
    /* A clock that jitters by a little should not skip or repeat a value. */
    const double place = (time - given_or(series->since, time)) / forecast->period + 0.01;
    return signal_sample(series->signal, clamp_to_int(place, 0, series->signal.count - 1), time);
}

void forecast_fill(const Forecast *forecast, int setting, const double *times, int count, double *values) {
    const ForecastSeries *series = &forecast->series[setting];
    if (series->signal.count == 1)
        row_fill(values, count, series->signal.values[0]);
    for (int k = 0; series->signal.count > 1 && k < count; k++)
        values[k] = forecast_at(forecast, setting, times[k]);
}
