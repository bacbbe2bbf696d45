#include "transcribe/pinning.h"

#include "model/events.h"

/* What stretches may shrink to this fraction in one solve. A final time that does so has about reached the
 * last pulse, and is let past it. */
static const double LEAST_TAIL = 1e-3;

Pinning pinning_find(Arena *arena, const Scenario *scenario, double horizon) {
    Pinning pinning = {.horizon = horizon};
    if (!scenario_has_free_time(scenario))
        return pinning;
    const ArenaMark mark = arena_mark(arena);
    Times events = {0};
    if (events_list(arena, scenario, 0, horizon, &events) > 1 && events.count > 0) {
        const double step = scenario_longest_step(scenario, horizon);
        int first = events.count - 1;
        while (first > 0 && events.items[first] - events.items[first - 1] < step)
            first--;
        pinning.until = events.items[events.count - 1] / horizon;
        pinning.first = events.items[first] / horizon;
    }
    arena_rewind(arena, mark);
    return pinning;
}

double pinning_least_horizon(Pinning pinning) {
    return pinning.until > 0 ? pinning.horizon * (pinning.until + LEAST_TAIL * (1 - pinning.until)) : 0;
}

double pinning_next_horizon(Pinning pinning, double found) {
    const double tail = (found / pinning.horizon - pinning.until) / (1 - pinning.until);
    return pinning.until > 0 && tail < 2 * LEAST_TAIL ? (1 - LEAST_TAIL) * pinning.first * pinning.horizon
                                                      : found;
}
