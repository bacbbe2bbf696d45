#include "filter/forecast.h"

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
    double since_before; /* the latest tick */
} ForecastSeries;

struct Forecast {
    Arena *arena;
    ForecastSeries *series;
    int count, capacity;
    const Scenario *scenario;
    double slack; /* how early a step may come for a value, and still get it */
};

/* Of the time between steps. A step that is nearly halfway to the next value is no longer just late. */
static const double SLACK = 0.4;

static void release(void *object) {
    const Forecast *forecast = object;
    for (int i = 0; i < forecast->count; i++)
        free(forecast->series[i].numbers);
}

static Signal series_or(const Signal *series, const double *constants, int index) {
    return series && series[index].count > 0 ? series[index] : (Signal){&constants[index], .count = 1};
}

Forecast *forecast_create(Arena *arena, const Scenario *scenario) {
    const System *system = scenario->system;
    Forecast *forecast = NEW(arena, Forecast, 1);
    const int count = system->setting_count + 2 * system->first_setting;
    *forecast = (Forecast){arena,    NEW(arena, ForecastSeries, count),
                           count,    count,
                           scenario, SLACK * scenario_step_length(scenario, 0, scenario->horizon.min)};
    arena_defer(arena, release, forecast);
    for (int i = 0; i < system->setting_count; i++)
        forecast_set(forecast, i, scenario->settings[i], NAN);
    for (int i = 0; i < system->first_setting; i++) {
        forecast_set(forecast, forecast_bound(system, i, false),
                     series_or(scenario->min_series, scenario->min, i), NAN);
        forecast_set(forecast, forecast_bound(system, i, true),
                     series_or(scenario->max_series, scenario->max, i), NAN);
    }
    return forecast;
}

int forecast_add(Forecast *forecast, Signal signal) {
    if (forecast->count == forecast->capacity)
        forecast->series =
            arena_grow(forecast->arena, forecast->series, &forecast->capacity, sizeof(ForecastSeries));
    forecast->series[forecast->count++] = (ForecastSeries){0};
    forecast_set(forecast, forecast->count - 1, signal, NAN);
    return forecast->count - 1;
}

void forecast_set(Forecast *forecast, int index, Signal signal, double since) {
    ForecastSeries *series = &forecast->series[index];
    const int count = signal.times ? 2 * signal.count : signal.count;
    if (!series->numbers || count > series->capacity) {
        double *larger = realloc(series->numbers, (size_t)count * sizeof(double));
        if (!larger)
            arena_raise(forecast->arena, ERROR_RESOURCE, "out of memory");
        series->numbers = larger;
        series->capacity = count;
    }
    const size_t bytes = (size_t)signal.count * sizeof(double);
    series->signal =
        (Signal){memcpy(series->numbers, signal.values, bytes), signal.count,
                 signal.times ? memcpy(series->numbers + signal.count, signal.times, bytes) : NULL,
                 .hold = signal.hold};
    series->since = series->since_before = since;
}

Signal forecast_signal(const Forecast *forecast, int index) {
    return forecast->series[index].signal;
}

double forecast_since(const Forecast *forecast, int index) {
    return forecast->series[index].since;
}

void forecast_anchor(Forecast *forecast, double time) {
    for (ForecastSeries *series = forecast->series; series < forecast->series + forecast->count; series++)
        series->since = lesser(series->since, time);
}

void forecast_tick(Forecast *forecast, double time, double pace) {
    forecast->slack = SLACK * pace;
    for (ForecastSeries *series = forecast->series; series < forecast->series + forecast->count; series++)
        series->since_before = series->since;
    forecast_anchor(forecast, time);
}

void forecast_undo_tick(Forecast *forecast, double shift) {
    for (ForecastSeries *series = forecast->series; series < forecast->series + forecast->count; series++)
        series->since = given_or(series->since_before, series->since + shift);
}

void forecast_shift(Forecast *forecast, double shift) {
    for (ForecastSeries *series = forecast->series; series < forecast->series + forecast->count; series++)
        series->since += shift;
}

void forecast_shift_times(Forecast *forecast, int index, double shift) {
    const ForecastSeries *series = &forecast->series[index];
    for (int i = 0; series->signal.times && i < series->signal.count; i++)
        series->numbers[series->signal.count + i] += shift;
}

double forecast_latest_start(const Forecast *forecast) {
    double latest = NAN;
    for (const ForecastSeries *series = forecast->series; series < forecast->series + forecast->count;
         series++)
        if (series->signal.count > 1 && !series->signal.times)
            latest = fmax(latest, series->since);
    return latest;
}

double forecast_at(const Forecast *forecast, int index, double time) {
    const ForecastSeries *series = &forecast->series[index];
    if (series->signal.count == 1)
        return series->signal.values[0];
    if (series->signal.times)
        return signal_sample(series->signal, 0, time);
    const Scenario *scenario = forecast->scenario;
    const double age = time - given_or(series->since, time), horizon = scenario->horizon.min;
    const double place = lesser(scenario_place(scenario, age + forecast->slack, horizon),
                                scenario_place(scenario, age, horizon) + SLACK);
    return signal_sample(series->signal, clamp_to_int(place, 0, series->signal.count - 1), time);
}

void forecast_fill(const Forecast *forecast, int index, const double *times, int count, double *values) {
    const ForecastSeries *series = &forecast->series[index];
    if (series->signal.count == 1)
        row_fill(values, count, series->signal.values[0]);
    for (int k = 0; series->signal.count > 1 && k < count; k++)
        values[k] = forecast_at(forecast, index, times[k]);
}

Signal forecast_window(Arena *arena, const Forecast *forecast, int index, Interval span) {
    const Scenario *scenario = forecast->scenario;
    const Signal signal = forecast->series[index].signal;
    if (signal.times) {
        const int first = max_int(signal_knot_before(signal, span.min), 0),
                  last = min_int(signal_knot_before(signal, span.max) + 1, signal.count - 1);
        return (Signal){signal.values + first, last - first + 1, signal.times + first, .hold = signal.hold};
    }
    const double since = given_or(forecast->series[index].since, span.min), horizon = scenario->horizon.min;
    const int first = clamp_to_int(scenario_place(scenario, span.min - since, horizon), 0, signal.count - 1),
              last =
                  clamp_to_int(scenario_place(scenario, span.max - since, horizon) + 1, 0, signal.count - 1);
    double *times = RESERVE(arena, double, last - first + 1);
    for (int k = first; k <= last; k++)
        times[k - first] = since + scenario_time(scenario, k, horizon) +
                           max_int(k - scenario->steps, 0) * scenario_step_length(scenario, k, horizon);
    return (Signal){signal.values + first, last - first + 1, times, .hold = HOLD_ZERO};
}
