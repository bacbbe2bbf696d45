#include "api/limits.h"

#include <math.h>

#include "api/scenario.h"

typedef struct {
    double min, max;
} MinMax;

static bool is_null(const cJSON *object, const char *name) {
    return cJSON_IsNull(object) || cJSON_IsNull(cJSON_GetObjectItemCaseSensitive(object, name));
}

static bool read_range(Reading in, void *value) {
    static const Field RANGE[] = {
        {"min", read_number, AT(MinMax, min)},
        {"max", read_number, AT(MinMax, max)},
    };
    MinMax *range = value;
    if (!cJSON_IsNull(in.json) && !read_fields(in, FIELDS(RANGE), range))
        return false;
    if (is_null(in.json, "min"))
        range->min = -INFINITY;
    if (is_null(in.json, "max"))
        range->max = INFINITY;
    return true;
}

bool read_ranges(Reading request, const char *field, Names names, const char *what, double *min,
                 double *max) {
    const Field ranged = {field, read_range, .item_size = sizeof(MinMax)};
    MinMax *ranges = RESERVE(request.arena, MinMax, names.count);
    for (int i = 0; i < names.count; i++)
        ranges[i] = (MinMax){min[i], max[i]};
    if (!read_by_name(request, &ranged, names, what, ranges))
        return false;
    for (int i = 0; i < names.count; i++) {
        min[i] = ranges[i].min;
        max[i] = ranges[i].max;
    }
    return true;
}

bool read_bounds(Reading request, const System *system, double *min, double *max) {
    const Names names = names_join(request.arena, system_states(system), system_controls(system));
    return read_ranges(request, "bounds", names, "state or control", min, max);
}

/* A null makes the target hard. */
static bool read_penalty(Reading in, void *value) {
    *(double *)value = 0;
    return cJSON_IsNull(in.json) || read_positive(in, value);
}

bool read_limits(Reading request, Scenario *scenario) {
    static const Field FINAL_PENALTY = {"final_penalty", read_penalty, .item_size = sizeof(double)};
    const System *system = scenario->system;
    return read_bounds(request, system, scenario->min, scenario->max) &&
           read_state_values(request, "final", system, scenario->final) &&
           read_by_name(request, &FINAL_PENALTY, system_states(system), "state", scenario->final_penalty);
}

bool read_applied(Reading request, const System *system, double *applied) {
    static const Field APPLIED = {"applied", read_number_or_null, .item_size = sizeof *applied};
    return read_by_name(request, &APPLIED, system_controls(system), "control", applied);
}
