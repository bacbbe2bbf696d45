#include "integer/dwell.h"

#include <float.h>

#include "base/numbers.h"

Dwell dwell_create(Arena *arena, const Scenario *scenario) {
    const int m = scenario->system->spec.control_count;
    const Dwell dwell = {scenario->system, NEW(arena, bool, m), NEW(arena, double, m), NEW(arena, Held, m)};
    for (int i = 0; i < m; i++)
        dwell.known[i] = !isnan(scenario->applied[i]);
    return dwell;
}

/* When the control took its latest value. One that was applied before the first step has always had it. */
static double find_change(const Dwell *dwell, const History *history, int index, double value) {
    const Variable *control = &dwell->system->spec.controls[index];
    for (long entry = history->count - 1; entry > 0; entry--) {
        if (entry == history->first)
            return dwell->since[index];
        if (values_snap(control, history_values(history, entry - 1)[index]) != value ||
            (entry == 1 && !dwell->known[index]))
            return history_time(history, entry);
    }
    return -INFINITY;
}

void dwell_update(const Dwell *dwell, const History *history, double start) {
    for (int i = 0; i < dwell->system->spec.control_count; i++) {
        const Variable *control = &dwell->system->spec.controls[i];
        if (control->min_dwell == 0)
            continue;
        const double value = values_snap(control, history_latest(history)[i]);
        dwell->since[i] = find_change(dwell, history, i, value);
        const double rounding = 4 * DBL_EPSILON * fabs(start); /* of a large clock */
        dwell->held[i] = (Held){history->count > 1 || dwell->known[i] ? value : INFINITY,
                                greater(dwell->since[i] - start + control->min_dwell - rounding, 0)};
    }
}

double dwell_choose(const Dwell *dwell, int control, Interval bounds, double wanted) {
    const Variable *own = &dwell->system->spec.controls[control];
    const Held held = dwell->held[control];
    const bool kept =
        held.wait > DWELL_ROUNDING * own->min_dwell && held.value >= bounds.min && held.value <= bounds.max;
    return kept ? held.value : values_nearest(own, bounds, wanted);
}
