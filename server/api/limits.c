#include "api/limits.h"

#include <math.h>

#include "api/scenario.h"
#include "base/numbers.h"

typedef struct {
    Signal min, max; /* count 0 if not stated */
} MinMax;

static bool is_null(const cJSON *object, const char *name) {
    return cJSON_IsNull(object) || cJSON_IsNull(cJSON_GetObjectItemCaseSensitive(object, name));
}

static bool read_sides(Reading in, FieldReader *read_side, MinMax *range) {
    static const double NO_MIN = -INFINITY, NO_MAX = INFINITY;
    const Field sides[] = {{"min", read_side, AT(MinMax, min)}, {"max", read_side, AT(MinMax, max)}};
    if (!cJSON_IsNull(in.json) && !read_fields(in, FIELDS(sides), range))
        return false;
    if (is_null(in.json, "min"))
        range->min = (Signal){&NO_MIN, .count = 1};
    if (is_null(in.json, "max"))
        range->max = (Signal){&NO_MAX, .count = 1};
    return true;
}

static bool read_constant(Reading in, void *value) {
    return cJSON_IsNumber(in.json) ? read_signal(in, value) : reading_expected(in, "a number");
}

static bool read_constant_range(Reading in, void *value) {
    return read_sides(in, read_constant, value);
}

static bool read_varying_range(Reading in, void *value) {
    return read_sides(in, read_signal, value);
}

static bool read_stated_bounds(Reading request, const Field *field, Names names, const char *what,
                               StatedBounds *bounds) {
    MinMax *ranges = NEW(request.arena, MinMax, names.count);
    if (!read_by_name(request, field, names, what, ranges))
        return false;
    for (int i = 0; i < names.count; i++) {
        const Signal min = ranges[i].min, max = ranges[i].max;
        for (int k = 0; k < min.count; k++)
            bounds->min[i] = k ? lesser(bounds->min[i], min.values[k]) : *min.values;
        for (int k = 0; k < max.count; k++)
            bounds->max[i] = k ? greater(bounds->max[i], max.values[k]) : *max.values;
        if (!bounds->min_series && (min.count > 1 || max.count > 1)) {
            bounds->min_series = NEW(request.arena, Signal, names.count);
            bounds->max_series = NEW(request.arena, Signal, names.count);
        }
        if (min.count > 1)
            bounds->min_series[i] = min;
        if (max.count > 1)
            bounds->max_series[i] = max;
    }
    return true;
}

bool read_ranges(Reading request, const char *field, Names names, const char *what, double *min,
                 double *max) {
    const Field ranges = {field, read_constant_range, .item_size = sizeof(MinMax)};
    return read_stated_bounds(request, &ranges, names, what, &(StatedBounds){.min = min, .max = max});
}

bool read_bounds(Reading request, const System *system, StatedBounds *bounds) {
    static const Field BOUNDS = {"bounds", read_varying_range, .item_size = sizeof(MinMax)};
    const Names names = names_join(request.arena, system_states(system), system_controls(system));
    return read_stated_bounds(request, &BOUNDS, names, "state or control", bounds);
}

/* A null makes the target hard. */
static bool read_penalty(Reading in, void *value) {
    *(double *)value = 0;
    return cJSON_IsNull(in.json) || read_positive(in, value);
}

bool read_limits(Reading request, Scenario *scenario) {
    static const Field FINAL_PENALTY = {"final_penalty", read_penalty, .item_size = sizeof(double)};
    const System *system = scenario->system;
    StatedBounds bounds = {.min = scenario->min, .max = scenario->max};
    if (!read_bounds(request, system, &bounds))
        return false;
    scenario->min_series = bounds.min_series;
    scenario->max_series = bounds.max_series;
    return read_state_values(request, "final", system, scenario->final) &&
           read_by_name(request, &FINAL_PENALTY, system_states(system), "state", scenario->final_penalty);
}

bool read_applied(Reading request, const System *system, double *applied) {
    static const Field APPLIED = {"applied", read_number_or_null, .item_size = sizeof *applied};
    return read_by_name(request, &APPLIED, system_controls(system), "control", applied);
}
