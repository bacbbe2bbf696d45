#include "model/events.h"

#include <stdlib.h>

#include "base/numbers.h"

static void add_knots(Arena *arena, const Signal *signals, int count, double from, double to, Times *times) {
    for (const Signal *signal = signals; signals && signal < signals + count; signal++)
        for (int i = signal->times ? signal_knot_before(*signal, from) + 1 : signal->count;
             i < signal->count && signal->times[i] < to; i++)
            *PUSH(arena, *times) = signal->times[i];
}

void events_list(Arena *arena, const Scenario *scenario, double from, double to, Times *times) {
    const System *system = scenario->system;
    add_knots(arena, scenario->settings, system->setting_count, from, to, times);
    add_knots(arena, scenario->min_series, system->first_setting, from, to, times);
    add_knots(arena, scenario->max_series, system->first_setting, from, to, times);
    if (times->count > 1)
        qsort(times->items, (size_t)times->count, sizeof(double), compare_doubles);
}
