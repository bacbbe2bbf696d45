#include "api/goal.h"

#include <string.h>

#include "api/system.h"
#include "base/capacity.h"
#include "base/numbers.h"
#include "common/json_write.h"

/* Crossing a control's range in this share of the horizon costs as much as an error of one scale meanwhile.
 * On tanks and a heat exchanger, a tenth of that price gave noisier controls, and ten times more overshoot.
 */
static const double MOVE_SHARE = 1.0 / 30;

static const char SETPOINT_SUFFIX[] = "_setpoint";

enum { MOST_BOUNDS = MAX_STATES + MAX_CONTROLS + MAX_OUTPUTS + MAX_ALGEBRAIC };
/* Of a start's size, and a round choice. A set point at the start says nothing of how far the plant strays.
 */
static const double LEAST_DISTANCE = 0.01;

typedef struct {
    Reading in;
    const System *compiled;
    const cJSON *model;      /* may be NULL */
    cJSON *request, *system; /* the copies that are changed */
    NamedValue *setpoints;
    int setpoint_count;
    double move_weight, period; /* 0 when absent */
} Goal;

static double number_of(const cJSON *object, const char *name) {
    return cJSON_GetNumberValue(json_member(object, name));
}

static cJSON *set(cJSON *object, const char *name, cJSON *value) {
    cJSON_DeleteItemFromObjectCaseSensitive(object, name);
    cJSON_AddItemToObject(object, name, value);
    return value;
}

/* Of a copy. It is made if it is absent. */
static cJSON *member(cJSON *object, const char *name, cJSON *(*create)(void)) {
    return json_member(object, name) ? (cJSON *)json_member(object, name) : set(object, name, create());
}

static cJSON *first_in(cJSON *object, const char *name) {
    return json_member(object, name) ? json_member(object, name)->child : NULL;
}

/* By its document, which is quicker than compiling it. */
static bool is_output(const cJSON *system, const char *name) {
    const cJSON *algebraic = json_member(system, "algebraic"), *variable;
    cJSON_ArrayForEach (variable, algebraic) {
        const char *own = cJSON_GetStringValue(json_member(variable, "name"));
        if (own && strcmp(own, name) == 0)
            return true;
    }
    return json_member(json_member(system, "outputs"), name);
}

static bool check_bound_count(Reading in) {
    const int count = cJSON_GetArraySize(json_member(in.json, "bounds"));
    if (count <= MOST_BOUNDS)
        return true;
    error_set(in.error, ERROR_TOO_LARGE, "bounds has %d items, and the limit is %d", count, MOST_BOUNDS);
    return error_in_field(in.error, "bounds");
}

static bool bounds_outputs(Reading in, const Library *library) {
    const cJSON *bounds = json_member(in.json, "bounds"), *system = json_member(in.json, "system"), *bound;
    const Reading quiet = {in.arena, system, .error = &(Error){0}};
    if (!cJSON_IsObject(bounds) || !library_read(quiet, library, DOCUMENT_SYSTEM, read_json, &system))
        return false;
    if (cJSON_GetArraySize(json_member(system, "outputs")) > MAX_OUTPUTS ||
        cJSON_GetArraySize(json_member(system, "algebraic")) > MAX_ALGEBRAIC)
        return false; /* the search would be long, and such a system is refused later */
    cJSON_ArrayForEach (bound, bounds)
        if (is_output(system, bound->string))
            return true;
    return false;
}

static void constrain(const Goal *goal, const char *name, const char *relation, double bound) {
    Text text = {.arena = goal->in.arena};
    if (isnan(bound))
        return;
    json_number(&text, NULL, bound);
    cJSON_AddItemToArray(
        member(goal->system, "constraints", cJSON_CreateArray),
        cJSON_CreateString(arena_printf(text.arena, "%s %s %s", name, relation, text_string(&text))));
}

static bool constrain_outputs(const Goal *goal) {
    static const Field SIDES[] = {{"min", read_number, AT(Interval, min)},
                                  {"max", read_number, AT(Interval, max)}};
    const cJSON *bounds = json_member(goal->in.json, "bounds");
    for (const cJSON *bound = cJSON_IsObject(bounds) ? bounds->child : NULL; bound; bound = bound->next) {
        Interval range = {NAN, NAN};
        if (!is_output(goal->system, bound->string))
            continue;
        if (!cJSON_IsNull(bound) &&
            (!read_fields(reading_at(goal->in, bound), FIELDS(SIDES), &range) ||
             (range.min > range.max && !error_invalid(goal->in.error, "min", "its min is above its max")))) {
            error_in_field(goal->in.error, bound->string);
            return error_in_field(goal->in.error, "bounds");
        }
        constrain(goal, bound->string, ">=", range.min);
        constrain(goal, bound->string, "<=", range.max);
        cJSON_DeleteItemFromObjectCaseSensitive((cJSON *)json_member(goal->request, "bounds"), bound->string);
    }
    const int count = cJSON_GetArraySize(json_member(goal->system, "constraints"));
    if (count <= MAX_CONSTRAINTS)
        return true;
    error_set(
        goal->in.error, ERROR_TOO_LARGE,
        "each bound on an output is a constraint; with the system's own they are %d, and the limit is %d",
        count, MAX_CONSTRAINTS);
    return error_in_field(goal->in.error, "bounds");
}

static double time_at(const Goal *goal, int node) {
    return cJSON_GetNumberValue(cJSON_GetArrayItem(json_member(goal->request, "times"), node));
}

static bool find_horizon(const Goal *goal, double *horizon) {
    const cJSON *times = json_member(goal->request, "times");
    *horizon =
        times ? time_at(goal, cJSON_GetArraySize(times) - 1)
              : number_of(json_member(goal->request, "horizon") ? goal->request : goal->system, "horizon");
    return *horizon > 0 || error_invalid(goal->in.error, times ? "times" : "horizon",
                                         "a %s needs a horizon that is a number above 0",
                                         goal->period ? "period" : "set point");
}

/* The horizon becomes the nearest whole number of periods. */
static bool set_period(const Goal *goal) {
    Error *error = goal->in.error;
    double horizon;
    if (goal->compiled->spec.discrete)
        return goal->period == 1 || error_invalid(error, "period", "a discrete system's period is 1");
    if (json_member(goal->request, "steps") || json_member(goal->request, "times"))
        return error_invalid(error, "period", "steps or times already set the period; leave one out");
    if (!find_horizon(goal, &horizon))
        return false;
    const double steps = greater(1, rint(horizon / goal->period));
    if (steps > MAX_STEPS)
        return error_invalid(error, "period", "the horizon would have %.3g periods, and the limit is %d",
                             steps, MAX_STEPS);
    set(goal->request, "steps", cJSON_CreateNumber(steps));
    set(goal->request, "horizon", cJSON_CreateNumber(steps * goal->period));
    return true;
}

/* The length of the first step. A grid that was left open is fixed, since a move penalty belongs to one. */
static double fix_step(const Goal *goal, double horizon) {
    if (goal->compiled->spec.discrete)
        return 1;
    if (json_member(goal->request, "times"))
        return time_at(goal, 1);
    if (!json_member(goal->request, "steps"))
        set(goal->request, "steps", cJSON_CreateNumber(SCENARIO_DEFAULT_STEPS));
    return horizon / number_of(goal->request, "steps");
}

static bool penalise_moves(const Goal *goal) {
    double horizon;
    if (!find_horizon(goal, &horizon))
        return false;
    const double price =
        (goal->move_weight ? goal->move_weight : 1) * square(MOVE_SHARE * horizon) / fix_step(goal, horizon);
    const Variable *control = goal->compiled->spec.controls;
    for (cJSON *own = first_in(goal->system, "controls"); own; own = own->next, control++) {
        const cJSON *given = json_member(json_member(goal->request, "bounds"), control->name);
        const double range = (isfinite(control->max) ? control->max : number_of(given, "max")) -
                             (isfinite(control->min) ? control->min : number_of(given, "min"));
        if (control->move_penalty > 0 || control->value_count > 0)
            continue;
        if (isnan(range)) {
            error_invalid(goal->in.error, control->name,
                          "a set point weighs the moves of '%s' by its range; give it a min and a max",
                          control->name);
            return error_in_field(goal->in.error, "bounds");
        }
        if (range > 0 && price > 0 && isnormal(price / square(range))) /* a wrong grid is refused later */
            set(own, "move_penalty", cJSON_CreateNumber(price / square(range)));
    }
    return true;
}

/* Its standard deviation in the model's data, or else the distance from the system's own start to the set
 * point, or else 1. */
static double error_scale(const Goal *goal, NamedValue setpoint) {
    const cJSON *fit = json_member(goal->model, "fit");
    const int state = names_find(system_states(goal->compiled), setpoint.name);
    const double spread = number_of(json_member(fit, "rmse"), setpoint.name) /
                          (1 - number_of(json_member(fit, "fit_percent"), setpoint.name) / 100),
                 start = state < 0 ? NAN : goal->compiled->spec.states[state].initial,
                 distance = fmax(fabs(setpoint.value - start), LEAST_DISTANCE * fabs(start));
    return isnormal(spread) ? spread : isnormal(distance) ? distance : 1;
}

static bool check_setpoint_name(Names names, const char *name, Error *error) {
    const int longest = MAX_NAME_LENGTH - (int)strlen(SETPOINT_SUFFIX);
    return names_require(names, name, "state or output", error) >= 0 &&
           ((int)strlen(name) <= longest ||
            error_set(error, ERROR_TOO_LARGE, "a name with a set point has at most %d characters; shorten it",
                      longest));
}

/* A model's value of a parameter comes before the system's, and the request's before both. */
static void set_parameter(const Goal *goal, const char *name, double value) {
    set(member(goal->system, "parameters", cJSON_CreateObject), name, cJSON_CreateNumber(value));
    if (!json_member(json_member(goal->model, "parameters"), name))
        return;
    cJSON *stated = member(goal->request, "parameters", cJSON_CreateObject);
    if (cJSON_IsObject(stated) && !json_member(stated, name))
        set(stated, name, cJSON_CreateNumber(value));
}

/* They take the place of the system's own costs and targets. */
static bool track_setpoints(const Goal *goal) {
    Arena *arena = goal->in.arena;
    const Names names = names_join(arena, system_outputs(goal->compiled), system_states(goal->compiled));
    Text cost = {.arena = arena};
    for (const NamedValue *own = goal->setpoints; own < goal->setpoints + goal->setpoint_count; own++) {
        if (!check_setpoint_name(names, own->name, goal->in.error)) {
            error_in_field(goal->in.error, own->name);
            return error_in_field(goal->in.error, "setpoint");
        }
        const char *parameter = arena_printf(arena, "%s%s", own->name, SETPOINT_SUFFIX);
        set_parameter(goal, parameter, own->value);
        text_add(&cost, arena_printf(arena, "%s((%s - %s)/%.3g)^2", own > goal->setpoints ? " + " : "",
                                     own->name, parameter, error_scale(goal, *own)));
    }
    set(goal->system, "running_cost", cJSON_CreateString(text_string(&cost)));
    cJSON_DeleteItemFromObjectCaseSensitive(goal->system, "terminal_cost");
    for (cJSON *state = first_in(goal->system, "states"); state; state = state->next) {
        cJSON_DeleteItemFromObjectCaseSensitive(state, "final");
        cJSON_DeleteItemFromObjectCaseSensitive(state, "final_penalty");
    }
    return penalise_moves(goal);
}

/* A black box has them by default. */
static void estimate_offsets(const Goal *goal) {
    const SystemSpec *spec = &goal->compiled->spec;
    cJSON *estimator = member(goal->request, "estimator", cJSON_CreateObject);
    if (!cJSON_IsObject(estimator) || json_member(estimator, "disturbances"))
        return;
    cJSON *offsets = set(estimator, "disturbances", cJSON_CreateArray());
    for (int i = 0; i < spec->control_count && cJSON_GetArraySize(offsets) < goal->setpoint_count; i++)
        if (spec->controls[i].value_count == 0)
            cJSON_AddItemToArray(offsets, cJSON_CreateString(spec->controls[i].name));
}

static bool read_document(Reading in, const Library *library, DocumentKind kind, const cJSON **json) {
    const char *field = DOCUMENT_KIND_NAMES[kind];
    *json = json_member(in.json, field);
    return !*json || library_read(reading_at(in, *json), library, kind, read_json, json) ||
           error_in_field(in.error, field);
}

static bool expand(Reading *in, const Library *library, bool for_controller) {
    static const Field GOAL[] = {
        {"setpoint", read_number, MAP_AT(Goal, setpoints, setpoint_count, MAX_STATES + MAX_OUTPUTS)},
        {"move_weight", read_positive, AT(Goal, move_weight)},
        {"period", read_positive, AT(Goal, period)},
    };
    Goal goal = {.in = *in};
    for (int i = 0; i < COUNT_OF(GOAL); i++)
        if (!read_field(*in, &GOAL[i], &goal))
            return false;
    if (goal.move_weight && !goal.setpoint_count)
        return error_invalid(in->error, "move_weight", "move_weight goes with a setpoint");
    if (!check_bound_count(*in))
        return false;
    if (!goal.setpoint_count && !goal.period && !bounds_outputs(*in, library))
        return true;

    const cJSON *system;
    if (!read_document(*in, library, DOCUMENT_SYSTEM, &system) ||
        !read_document(*in, library, DOCUMENT_MODEL, &goal.model))
        return false;
    if (!read_system(reading_at(*in, system), &goal.compiled))
        return error_in_field(in->error, "system");
    if (goal.compiled->phases && (goal.setpoint_count || goal.period))
        return error_invalid(in->error, goal.setpoint_count ? "setpoint" : "period",
                             "a system with phases takes no set point or period; give its phases their "
                             "running_cost and steps");
    json_allocate_in(in->arena);
    goal.request = cJSON_Duplicate(in->json, true);
    goal.system = set(goal.request, "system", cJSON_Duplicate(system, true));
    for (int i = 0; i < COUNT_OF(GOAL); i++)
        cJSON_DeleteItemFromObjectCaseSensitive(goal.request, GOAL[i].name);
    if ((goal.period && !set_period(&goal)) || !constrain_outputs(&goal) ||
        (goal.setpoint_count && !track_setpoints(&goal)))
        return false;
    if (for_controller && goal.setpoint_count && goal.compiled->dynamics)
        estimate_offsets(&goal);
    in->json = goal.request;
    return true;
}

bool goal_expand(Reading *request, const Library *library) {
    return expand(request, library, false);
}

bool goal_expand_for_controller(Reading *request, const Library *library) {
    return expand(request, library, true);
}

bool goal_is_given(const Scenario *scenario) {
    const SystemSpec *spec = &scenario->system->spec;
    bool given = spec->running_cost || spec->terminal_cost || spec->terminal_constraint_count > 0 ||
                 spec->phase_count > 0;
    for (int i = 0; i < spec->state_count; i++)
        given |= !isnan(scenario->final[i]) || spec->states[i].periodic;
    return given;
}

bool goal_check_given(const Scenario *scenario, Error *error) {
    const System *system = scenario->system;
    return !system_has_learned_outputs(system) || goal_is_given(scenario) ||
           error_invalid(error, "setpoint", "the system has no cost; give a set point for '%s'",
                         system->network->outputs[0]);
}
