#include "controller/arrivals.h"

#include "base/capacity.h"
#include "base/numbers.h"
#include "rewrite/delay_lines.h"
#include "rewrite/delayed_signals.h"

/* Of an input, so many of its dead times are kept, in case that is made longer. */
static const double KEPT = 4;

enum { MOST_DELAYS = 2 * MAX_DELAYS }; /* the system's, and the further ones */

static void make_room(Arena *arena, Arrivals *arrivals) {
    if (arrivals->pasts)
        return;
    arrivals->pasts = forecast_create(arena, arrivals->scenario);
    arrivals->scratch = arena_create_child(arena);
}

Arrivals arrivals_create(Arena *arena, const Scenario *scenario, Forecast *forecast, History *history) {
    Arrivals arrivals = {scenario, forecast, .history = history};
    if (scenario->system->delays.count > 0)
        make_room(arena, &arrivals);
    return arrivals;
}

void arrivals_add(Arena *arena, Arrivals *arrivals, FurtherDelay delay) {
    make_room(arena, arrivals);
    *PUSH(arena, arrivals->further) = delay;
}

static int count_delays(const Arrivals *arrivals) {
    return arrivals->scenario->system->delays.count + arrivals->further.count;
}

static const Delay *delay_at(const Arrivals *arrivals, int index) {
    const Delays *own = &arrivals->scenario->system->delays;
    return index < own->count ? &own->items[index] : &arrivals->further.items[index - own->count].delay;
}

static bool bears_on_delays(const Delays *delays, int setting) {
    bool bears = delays_use_parameter(delays, setting);
    for (const Delay *delay = delays->items; delay < delays->items + delays->count; delay++)
        bears |= setting == delay->input || setting == delay->value;
    return bears;
}

bool arrivals_check_spec(const Scenario *scenario, const double *disturbances, Error *error) {
    const System *system = scenario->system;
    for (int i = 0; disturbances && system->delays.count > 0 && i < system->setting_count; i++)
        if (disturbances[system->first_setting + i] != 0 && bears_on_delays(&system->delays, i)) {
            error_invalid(
                error, "disturbances",
                "'%s' is in a delay(), so the filter cannot estimate it; fit a dead time to data, and "
                "estimate an input without its delay",
                system->settings[i].name);
            return error_in_field(error, "estimator");
        }
    return delayed_check_times(system, scenario->settings, error);
}

/* Empties the scratch memory, and lists the settings there. */
static const Signal *list_settings(const Arrivals *arrivals, const Signal *changes) {
    const int count = arrivals->scenario->system->setting_count;
    arena_rewind(arrivals->scratch, (ArenaMark){0});
    Signal *settings = RESERVE(arrivals->scratch, Signal, count);
    for (int i = 0; i < count; i++)
        settings[i] = changes && changes[i].count > 0 ? changes[i] : forecast_signal(arrivals->forecast, i);
    return settings;
}

bool arrivals_check_changes(const Arrivals *arrivals, const Signal *changes, Error *error) {
    return !arrivals->pasts || !changes ||
           delayed_check_times(arrivals->scenario->system, list_settings(arrivals, changes), error);
}

static double period_of(const Arrivals *arrivals) {
    return scenario_step_length(arrivals->scenario, 0, arrivals->scenario->horizon.min);
}

static Signal control_since(const Arrivals *arrivals, int control, double since) {
    const History *history = arrivals->history;
    const long first = history_entry_at(history, since);
    double *times = RESERVE(arrivals->scratch, double, history->count - first),
           *values = RESERVE(arrivals->scratch, double, history->count - first);
    int count = 0;
    for (long entry = first; entry < history->count; entry++) {
        times[count] = entry == first ? since : history_time(history, entry);
        values[count] = history_values(history, entry)[control];
        count += count == 0 || values[count] != values[count - 1];
    }
    return (Signal){values, count, times, .hold = HOLD_ZERO};
}

/* The input follows its forecast over `span`. What it was before stays, if that is known. */
static Signal input_within(const Arrivals *arrivals, int input, bool has_past, Interval span,
                           double longest) {
    const double oldest = span.min - KEPT * longest - period_of(arrivals);
    Signal signal = forecast_window(arrivals->scratch, arrivals->forecast, input,
                                    (Interval){has_past ? span.min : oldest, span.max});
    if (has_past)
        signal = delayed_splice(
            arrivals->scratch,
            forecast_window(arrivals->scratch, arrivals->pasts, input, (Interval){oldest, span.min}),
            span.min, signal);
    forecast_set(arrivals->pasts, input, signal, NAN);
    return signal;
}

/* Returns the longest. */
static double find_dead_times(const Arrivals *arrivals, const Signal *settings, double *times) {
    delayed_times(arrivals->scenario->system, settings, times);
    for (int i = 0; i < arrivals->further.count; i++)
        times[arrivals->scenario->system->delays.count + i] = arrivals->further.items[i].time;
    double longest = 0;
    for (int i = 0; i < count_delays(arrivals); i++)
        longest = greater(times[i], longest);
    return longest;
}

double arrivals_longest(const Arrivals *arrivals) {
    double times[MOST_DELAYS];
    return arrivals->pasts ? find_dead_times(arrivals, list_settings(arrivals, NULL), times) : 0;
}

void arrivals_shift(const Arrivals *arrivals, double shift) {
    for (int i = 0; arrivals->pasts && i < arrivals->scenario->system->setting_count; i++)
        forecast_shift_times(arrivals->pasts, i, shift);
}

/* From the first node to the last. Writes the dead times. */
static void update(const Arrivals *arrivals, const Signal *settings, bool has_past, Times nodes,
                   double *times) {
    const Interval span = {nodes.items[0], nodes.items[nodes.count - 1]};
    const double longest = find_dead_times(arrivals, settings, times);
    for (int i = 0; i < count_delays(arrivals); i++) {
        const Delay *delay = delay_at(arrivals, i);
        const Signal source =
            delay->control != NOT_DELAYED
                ? control_since(arrivals, delay->control, span.min - times[i] - period_of(arrivals))
                : input_within(arrivals, delay->input, has_past, span, longest);
        forecast_set(arrivals->forecast, delay->value,
                     delayed_shift(arrivals->scratch, source, times[i], nodes), NAN);
    }
}

void arrivals_update_past(const Arrivals *arrivals, double before, double now) {
    if (!arrivals->pasts)
        return;
    double times[MOST_DELAYS], ends[] = {given_or(before, now), now};
    update(arrivals, list_settings(arrivals, NULL), !isnan(before), (Times){ends, 2, 2}, times);
}

/* The lags are found before the start is added, so that a large clock cannot round them another way. */
void arrivals_update_plan(const Arrivals *arrivals, bool has_past, double now, double start, Times nodes) {
    const Signal *settings = list_settings(arrivals, NULL);
    const int waits = now < start, count = waits + nodes.count;
    const Times moments = {RESERVE(arrivals->scratch, double, count), count, count};
    moments.items[0] = now;
    for (int k = 0; k < nodes.count; k++)
        moments.items[waits + k] = start + nodes.items[k];
    double times[MOST_DELAYS];
    update(arrivals, settings, has_past, moments, times);
    for (int i = 0; i < count_delays(arrivals) && nodes.count > 1; i++)
        if (delay_at(arrivals, i)->control != NOT_DELAYED)
            forecast_set(arrivals->forecast, delay_at(arrivals, i)->lag,
                         delayed_shift(arrivals->scratch, delay_lags(arrivals->scratch, nodes, times[i]),
                                       start, (Times){0}),
                         NAN);
}
