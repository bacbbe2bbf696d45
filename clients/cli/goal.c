#include "goal.h"

#include "request.h"

/* Sets each of an option's NAME=VALUE pairs, at the path that `before` and `after` make of its name. */
static bool set_each(Session *session, cJSON *request, OptionId id, const char *before, const char *after) {
    const cJSON *values = option_numbers(session, id), *value;
    cJSON_ArrayForEach (value, values)
        if (!request_set(session, request,
                         arena_printf(session->arena, "%s.%s%s", before, value->string, after),
                         cJSON_Duplicate(value, false)))
            return false;
    return values;
}

static bool set_field(Session *session, cJSON *request, OptionId id, const char *field) {
    return !option(session, id) ||
           request_set_field(session, request, (Assignment){field, option(session, id)});
}

bool goal_set(Session *session, cJSON *request) {
    return set_each(session, request, OPTION_SETPOINT, "setpoint", "") &&
           set_each(session, request, OPTION_MIN, "bounds", ".min") &&
           set_each(session, request, OPTION_MAX, "bounds", ".max") &&
           set_field(session, request, OPTION_PERIOD, "period") &&
           set_field(session, request, OPTION_MOVE_WEIGHT, "move_weight");
}

bool goal_set_in_step(Session *session, cJSON *request) {
    return set_each(session, request, OPTION_SETPOINT, "parameters", "_setpoint");
}
