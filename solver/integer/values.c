#include "integer/values.h"

#include "base/numbers.h"

const Variable *values_find(const System *system) {
    for (int i = 0; i < system->spec.control_count; i++)
        if (system->spec.controls[i].value_count > 0)
            return &system->spec.controls[i];
    return NULL;
}

Scenario values_relaxed(Arena *arena, const Scenario *scenario) {
    Scenario relaxed = *scenario;
    if (!values_find(scenario->system))
        return relaxed;
    System *system = COPY(arena, System, scenario->system, 1);
    system->spec.controls = COPY(arena, Variable, system->spec.controls, system->spec.control_count);
    for (int i = 0; i < system->spec.control_count; i++) {
        system->spec.controls[i].value_count = 0;
        system->spec.controls[i].min_dwell = 0;
    }
    relaxed.system = system;
    return relaxed;
}

int values_most_weights(const System *system) {
    int count = 0;
    for (int i = 0; i < system->spec.control_count; i++)
        count += max_int(system->spec.controls[i].value_count - 2, 0);
    return count;
}

ValueRange values_within(const Variable *control, Interval bounds) {
    const double *values = control->values;
    ValueRange range = {0, control->value_count};
    while (range.first < range.end && values[range.first] < bounds.min)
        range.first++;
    while (range.end > range.first && values[range.end - 1] > bounds.max)
        range.end--;
    if (range.first < range.end)
        return range;
    const int above = range.first;
    const bool lower = above == control->value_count ||
                       (above > 0 && bounds.min - values[above - 1] <= values[above] - bounds.max);
    return (ValueRange){above - lower, above - lower + 1};
}

double values_nearest(const Variable *control, Interval bounds, double wanted) {
    const ValueRange range = values_within(control, bounds);
    double nearest = control->values[range.first];
    for (int i = range.first + 1; i < range.end; i++)
        if (fabs(control->values[i] - wanted) < fabs(nearest - wanted))
            nearest = control->values[i];
    return nearest;
}

double values_snap(const Variable *control, double wanted) {
    return control->value_count == 0 || isnan(wanted)
               ? wanted
               : values_nearest(control, (Interval){-INFINITY, INFINITY}, wanted);
}

bool values_check_bounds(const System *system, int variable, Interval bounds, Error *error) {
    const Variable *control = system_variable(system, variable);
    if (control->value_count == 0)
        return true;
    const double value = values_nearest(control, bounds, 0);
    if (value >= bounds.min && value <= bounds.max)
        return true;
    error_invalid(error, control->name, "none of the values of '%s' is within [%g, %g]", control->name,
                  bounds.min, bounds.max);
    return error_in_field(error, "bounds");
}

void values_round_series(const Variable *control, const double *times, double *series, int count) {
    double owed = 0, since = -INFINITY;
    for (int k = 0; k < count; k++) {
        const double length = times[k + 1] - times[k], wanted = series[k];
        const bool held = k > 0 && times[k] - since < (1 - DWELL_ROUNDING) * control->min_dwell;
        series[k] = held || (k > 0 && length == 0)
                        ? series[k - 1]
                        : values_nearest(control, (Interval){control->min, control->max},
                                         wanted + owed / greater(length, control->min_dwell));
        owed += (wanted - series[k]) * length;
        if (k > 0 && series[k] != series[k - 1])
            since = times[k];
    }
}
