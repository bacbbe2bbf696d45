#include "experiment/excite.h"

#include <cblas.h>

#include "base/rows.h"
#include "data/moments.h"
#include "integer/values.h"

const char *const STRATEGY_NAMES[STRATEGY_COUNT] = {"random_walk", "uniform", "around"};

enum { FILTER_REACH = 3 }; /* standard deviations, which hold 99.7% of the filter's weight */

bool excitation_check(const System *system, Excitation excitation, int steps, Error *error) {
    const bool around = excitation.strategy == STRATEGY_AROUND;
    for (int i = 0; i < system->spec.control_count; i++) {
        const Variable *control = &system->spec.controls[i];
        const bool centred = excitation.centre && excitation.centre[i].count > 0;
        if (centred && !around)
            return error_invalid(error, "controls", "only the strategy 'around' takes controls");
        if (around && !centred)
            return error_invalid(error, "controls",
                                 "the strategy 'around' needs a value, or one per step, for the control '%s'",
                                 control->name);
        if (around && !signal_check(excitation.centre[i], steps, control->name, error))
            return error_in_field(error, "controls");
        if (!around && !isfinite(control->max - control->min))
            return error_invalid(error, "system",
                                 "random controls are drawn between their bounds: give '%s' a min and a max",
                                 control->name);
    }
    return true;
}

/* Filters in place, with the series mirrored at its ends. Returns how much that shrinks white noise. */
static double smooth(Arena *arena, double *values, int count, double width) {
    const int reach = (int)lesser(count, ceil(FILTER_REACH * width));
    if (reach == 0)
        return 1;
    const ArenaMark mark = arena_mark(arena);
    double *padded = RESERVE(arena, double, count + 2 * reach) + reach;
    for (int at = -reach; at < count + reach; at++)
        padded[at] = values[at < 0 ? -1 - at : at < count ? at : 2 * count - 1 - at];
    double total = 0, squares = 0;
    row_fill(values, count, 0);
    for (int lag = -reach; lag <= reach; lag++) {
        const double weight = exp(-square(lag / width) / 2);
        total += weight;
        squares += square(weight);
        cblas_daxpy(count, weight, padded + lag, 1, values, 1);
    }
    for (int k = 0; k < count; k++)
        values[k] /= total;
    arena_rewind(arena, mark);
    return sqrt(squares) / total;
}

static void draw_between_bounds(Arena *arena, const Variable *control, Excitation excitation, Random *random,
                                double *values, int steps) {
    const double deviation = excitation.spread * (control->max - control->min);
    for (int k = 0; k < steps; k++)
        values[k] =
            k == 0 || excitation.strategy == STRATEGY_UNIFORM
                ? random_uniform(random, control->min, control->max)
                : clamp(values[k - 1] + deviation * random_normal(random), control->min, control->max);
    smooth(arena, values, steps, excitation.smoothing);
}

/* Only the noise is smoothed, and it keeps its size. It is drawn evenly in time, so that it is no faster
 * where the steps are short. An unbounded control's range is that of its centre. */
static void draw_around(Arena *arena, const Variable *control, Signal centre, Excitation excitation,
                        Random *random, double *values, int steps) {
    const ArenaMark mark = arena_mark(arena);
    const double *times = excitation.times;
    double *noise = RESERVE(arena, double, steps);
    Moments seen = {0};
    for (int k = 0; k < steps; k++) {
        values[k] = times ? signal_sample(centre, k, times[k]) : signal_at(centre, k);
        moments_add(&seen, values[k]);
        noise[k] = random_normal(random);
    }
    const double deviation = excitation.spread * moments_range(seen, control->min, control->max) /
                             smooth(arena, noise, steps, excitation.smoothing);
    for (int k = 0; k < steps; k++) {
        const double place = times ? steps * (times[k] + times[k + 1]) / (2 * times[steps]) : k;
        values[k] += deviation * noise[clamp_to_int(place, 0, steps - 1)];
    }
    arena_rewind(arena, mark);
}

double *excitation_times(Arena *arena, const Scenario *scenario, Hold hold) {
    const int points = hold_points(hold, scenario->steps), per_step = max_int(1, (int)hold);
    const double horizon = scenario->horizon.max;
    double *times = RESERVE(arena, double, points + 1);
    for (int k = 0; k <= points; k++) {
        const int step = k / per_step;
        times[k] = lesser(scenario_time(scenario, step, horizon) +
                              scenario_step_length(scenario, step, horizon) * (k % per_step) / per_step,
                          horizon);
    }
    return times;
}

double *excitation_draw(Arena *arena, const System *system, Excitation excitation, int steps,
                        Random *random) {
    double *controls = RESERVE(arena, double, (size_t)system->spec.control_count *steps);
    for (int i = 0; i < system->spec.control_count; i++) {
        const Variable *control = &system->spec.controls[i];
        double *values = controls + (size_t)i * steps;
        if (excitation.strategy == STRATEGY_AROUND)
            draw_around(arena, control, excitation.centre[i], excitation, random, values, steps);
        else
            draw_between_bounds(arena, control, excitation, random, values, steps);
        for (int k = 0; k < steps; k++)
            values[k] = clamp(values[k], control->min, control->max);
        if (control->value_count > 0)
            values_round_series(control, excitation.times, values, steps);
    }
    return controls;
}

Signal *control_signals(Arena *arena, const System *system, const double *controls, int steps) {
    Signal *signals = NEW(arena, Signal, system->spec.control_count);
    for (int i = 0; i < system->spec.control_count; i++)
        signals[i] = (Signal){controls + (size_t)i * steps, .count = steps};
    return signals;
}
