/* The Python client's goals.py makes the same requests, which a test holds it to. */
#include "goal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/names.h"
#include "request.h"
#include "subject.h"

enum { USUAL_STEPS = 100 }; /* the daemon's */
/* Crossing a control's range in this share of the horizon costs as much as an error of one scale meanwhile.
 * On tanks and a heat exchanger, a tenth of that price gave noisier controls, and ten times more overshoot.
 */
static const double MOVE_SHARE = 1.0 / 30;

typedef struct {
    Session *session;
    cJSON *request, *system;
    const cJSON *model;
} Goal;

static double number_of(const cJSON *object, const char *name) {
    return cJSON_GetNumberValue(json_member(object, name));
}

static bool set_number(Session *session, cJSON *object, const char *path, double value) {
    return request_set(session, object, path, cJSON_CreateNumber(value));
}

static cJSON *variable(const Goal *goal, const char *group, const char *name) {
    return item_named(json_member(goal->system, group), name);
}

/* Refuses a name that is no output, state or algebraic variable, nor in a limit a control. */
static bool check_name(const Goal *goal, OptionId id, const char *name) {
    static const char *const GROUPS[] = {"outputs", "states", "algebraic", "controls"};
    Session *session = goal->session;
    const bool is_limit = id != OPTION_SETPOINT;
    LIST(const char *) names = {0};
    for (int i = 0; i < COUNT_OF(GROUPS) - !is_limit; i++) {
        const cJSON *group = json_member(goal->system, GROUPS[i]), *item;
        cJSON_ArrayForEach (item, group)
            *PUSH(session->arena, names) = item->string ? item->string : text_of(item, "name");
    }
    return names_require(NAMES(names.items, names.count), name, is_limit ? "variable" : "state or output",
                         &session->error) >= 0 ||
           session_blame(session, arena_printf(session->arena, "--%s", option_name(id)));
}

/* Leaves `value` as it is if the option was not given. */
static bool read_amount(Session *session, OptionId id, double *value) {
    const char *text = option(session, id);
    char *end;
    if (!text)
        return true;
    *value = strtod(text, &end);
    return (!*end && isfinite(*value) && *value > 0) ||
           session_fail(session, STATUS_USAGE, "--%s takes a number above 0, not '%s'", option_name(id),
                        text);
}

static double horizon_of(const Goal *goal) {
    const cJSON *times = json_member(goal->request, "times");
    if (times)
        return cJSON_GetNumberValue(cJSON_GetArrayItem(times, cJSON_GetArraySize(times) - 1));
    return number_of(json_member(goal->request, "horizon") ? goal->request : goal->system, "horizon");
}

static bool is_discrete(const Goal *goal) {
    return strcmp(text_of(goal->system, "time"), "discrete") == 0;
}

/* The horizon becomes the nearest whole number of periods. */
static bool set_period(const Goal *goal, double period) {
    Session *session = goal->session;
    if (is_discrete(goal) || json_member(goal->request, "steps") || json_member(goal->request, "times"))
        return session_fail(session, STATUS_USAGE, "%s; leave out --period",
                            is_discrete(goal) ? "a discrete system has its own period"
                                              : "steps or times already set the period");
    const double steps = fmax(1, floor(horizon_of(goal) / period + 0.5));
    return set_number(session, goal->request, "steps", steps) &&
           set_number(session, goal->request, "horizon", steps * period);
}

/* The length of the first step. A grid that was left open is fixed, since a move penalty belongs to one. */
static double fix_step(const Goal *goal) {
    const cJSON *times = json_member(goal->request, "times");
    if (is_discrete(goal))
        return 1;
    if (times)
        return cJSON_GetNumberValue(cJSON_GetArrayItem(times, 1));
    if (!json_member(goal->request, "steps"))
        set_number(goal->session, goal->request, "steps", USUAL_STEPS);
    return horizon_of(goal) / number_of(goal->request, "steps");
}

/* States and controls have bounds, and the other variables get constraints. */
static bool set_limits(const Goal *goal, OptionId side) {
    Session *session = goal->session;
    const cJSON *limits = option_numbers(session, side), *limit;
    cJSON_ArrayForEach (limit, limits) {
        const char *name = limit->string;
        if (!check_name(goal, side, name))
            return false;
        if (variable(goal, "states", name) || variable(goal, "controls", name)) {
            const char *path = arena_printf(session->arena, "bounds.%s.%s", name, option_name(side));
            if (!set_number(session, goal->request, path, limit->valuedouble))
                return false;
            continue;
        }
        if (!json_member(goal->system, "constraints"))
            request_set(session, goal->system, "constraints", cJSON_CreateArray());
        cJSON_AddItemToArray(
            (cJSON *)json_member(goal->system, "constraints"),
            cJSON_CreateString(arena_printf(session->arena, "%s %s %s", name,
                                            side == OPTION_MIN ? ">=" : "<=", request_text(session, limit))));
    }
    return limits;
}

/* Its standard deviation in the model's data, or else the way from its start to its set point, or else 1. */
static double error_scale(const Goal *goal, const cJSON *setpoint) {
    const cJSON *fit = json_member(goal->model, "fit");
    const char *name = setpoint->string;
    const double spread = number_of(json_member(fit, "rmse"), name) /
                          (1 - number_of(json_member(fit, "fit_percent"), name) / 100),
                 way = fabs(setpoint->valuedouble - number_of(variable(goal, "states", name), "initial"));
    return isnormal(spread) ? spread : isnormal(way) ? way : 1;
}

static double bound_of(const Goal *goal, const cJSON *control, const char *side) {
    const double own = number_of(control, side);
    const cJSON *given = json_member(json_member(goal->request, "bounds"), text_of(control, "name"));
    return isnan(own) ? number_of(given, side) : own;
}

static bool penalise_moves(const Goal *goal, double weight) {
    const double time = MOVE_SHARE * horizon_of(goal), price = weight * time * time / fix_step(goal);
    const cJSON *controls = json_member(goal->system, "controls");
    for (cJSON *control = controls ? controls->child : NULL; control; control = control->next) {
        if (json_member(control, "move_penalty") || json_member(control, "values"))
            continue;
        const double range = bound_of(goal, control, "max") - bound_of(goal, control, "min");
        if (isnan(range))
            return session_fail(goal->session, STATUS_USAGE,
                                "a set point weighs the moves of '%s' by its range; give --min and --max",
                                text_of(control, "name"));
        if (range > 0)
            set_number(goal->session, control, "move_penalty", price / (range * range));
    }
    return true;
}

bool goal_set_parameters(Session *session, cJSON *holder) {
    const cJSON *setpoints = option_numbers(session, OPTION_SETPOINT), *setpoint;
    cJSON_ArrayForEach (setpoint, setpoints)
        if (!set_number(session, holder,
                        arena_printf(session->arena, "parameters.%s_setpoint", setpoint->string),
                        setpoint->valuedouble))
            return false;
    return setpoints;
}

/* They take the place of the system's own costs and targets. */
static bool track_setpoints(const Goal *goal, double move_weight) {
    Session *session = goal->session;
    const cJSON *setpoints = option_numbers(session, OPTION_SETPOINT), *setpoint;
    const char *cost = "";
    cJSON_ArrayForEach (setpoint, setpoints) {
        if (!check_name(goal, OPTION_SETPOINT, setpoint->string))
            return false;
        cost = arena_printf(session->arena, "%s%s((%s - %s_setpoint)/%.3g)^2", cost, *cost ? " + " : "",
                            setpoint->string, setpoint->string, error_scale(goal, setpoint));
    }
    cJSON_DeleteItemFromObjectCaseSensitive(goal->system, "terminal_cost");
    const cJSON *states = json_member(goal->system, "states");
    for (cJSON *state = states ? states->child : NULL; state; state = state->next) {
        cJSON_DeleteItemFromObjectCaseSensitive(state, "final");
        cJSON_DeleteItemFromObjectCaseSensitive(state, "final_penalty");
    }
    return setpoints && request_set(session, goal->system, "running_cost", cJSON_CreateString(cost)) &&
           goal_set_parameters(session, goal->system) && penalise_moves(goal, move_weight);
}

/* With nothing to minimise, whatever it did would be called optimal. */
static bool check_black_box_has_cost(Session *session, const cJSON *request) {
    const cJSON *system = json_member(request, "system"), *outputs = json_member(system, "outputs");
    const bool black_box = outputs && json_member(outputs->child, "learned");
    return !black_box || json_member(system, "running_cost") || json_member(system, "terminal_cost") ||
           json_member(system, "terminal_constraints") ||
           session_fail(session, STATUS_USAGE,
                        "the system has no cost; give a goal, as in --setpoint %s=VALUE",
                        outputs->child->string ? outputs->child->string : "NAME");
}

bool goal_set(Session *session, cJSON *request) {
    const bool tracks = option(session, OPTION_SETPOINT), paced = option(session, OPTION_PERIOD);
    if (!tracks && option(session, OPTION_MOVE_WEIGHT))
        return session_fail(session, STATUS_USAGE, "--move-weight goes with --setpoint");
    if (!tracks && !paced && !option(session, OPTION_MIN) && !option(session, OPTION_MAX))
        return check_black_box_has_cost(session, request);
    double period = NAN, move_weight = 1;
    Goal goal = {session, .request = request};
    if (!read_amount(session, OPTION_PERIOD, &period) ||
        !read_amount(session, OPTION_MOVE_WEIGHT, &move_weight))
        return false;
    goal.system = cJSON_Duplicate(subject_document(session, request, "system"), true);
    goal.model = goal.system ? subject_document(session, request, "model") : NULL;
    if (!goal.model || !request_set(session, request, "system", goal.system))
        return false;
    if ((tracks || paced) && !(horizon_of(&goal) > 0))
        return session_fail(session, STATUS_USAGE, "--%s needs a fixed horizon; give horizon=TIME",
                            tracks ? "setpoint" : "period");
    return (!paced || set_period(&goal, period)) && set_limits(&goal, OPTION_MIN) &&
           set_limits(&goal, OPTION_MAX) &&
           (tracks ? track_setpoints(&goal, move_weight) : check_black_box_has_cost(session, request));
}

/* An offset to a control for each set point. The daemon gives a black box those by itself. */
bool goal_set_for_controller(Session *session, cJSON *request) {
    if (!goal_set(session, request))
        return false;
    const cJSON *system = json_member(request, "system"), *controls = json_member(system, "controls"),
                *control;
    const int wanted = cJSON_GetArraySize(option_numbers(session, OPTION_SETPOINT));
    if (!wanted || !json_member(system, "dynamics") ||
        json_member(json_member(request, "estimator"), "disturbances"))
        return true;
    cJSON *offsets = cJSON_CreateArray();
    cJSON_ArrayForEach (control, controls)
        if (!json_member(control, "values") && cJSON_GetArraySize(offsets) < wanted)
            cJSON_AddItemToArray(offsets, cJSON_CreateString(text_of(control, "name")));
    return request_set(session, request, "estimator.disturbances", offsets);
}
