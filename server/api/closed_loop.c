/* The closed_loop request and its result. */
#include "controller/closed_loop.h"

#include <math.h>
#include <string.h>

#include "api/changes.h"
#include "api/controller.h"
#include "api/design.h"
#include "api/scenario.h"
#include "api/task.h"
#include "api/vectors.h"
#include "api/warnings.h"
#include "base/capacity.h"
#include "base/numbers.h"
#include "common/json_write.h"
#include "simulation/wiring.h"

typedef struct {
    ClosedLoopRequest request;
    const cJSON *controller, *plant;
    double duration, period; /* 0 when absent */
    double delay;            /* the plant's */
} LoopDocument;

static const Field CLOSED_LOOP[] = {
    {"controller", read_json, AT(LoopDocument, controller), .required = true},
    {"plant", read_json, AT(LoopDocument, plant)},
    {"duration", read_positive, AT(LoopDocument, duration)},
    {"period", read_positive, AT(LoopDocument, period)},
    {"seed", read_uint64, AT(LoopDocument, request.seed)},
    TASK_FIELDS,
};

static const Field PLANT[] = {
    {.name = "system"},
    MODEL_FIELD,
    {.name = "parameters"},
    {.name = "inputs"},
    {.name = "initial"},
    {.name = "measured"},
    {.name = "noise"},
    {.name = "process_noise"},
    {"delay", read_not_negative, AT(LoopDocument, delay)},
};

static bool read_loop_controller(Reading in, const Library *library, ControllerSpec *spec) {
    ControllerChanges changes;
    if (!library_read(in, library, DOCUMENT_CONTROLLER, read_json, &in.json) ||
        !read_controller(in, library, spec, &changes))
        return false;
    changes_apply(in.arena, &changes, &spec->scenario);
    return true;
}

static bool read_noise(Reading in, const char *name, Names names, const char *what, const double **noise) {
    if (!json_member(in.json, name))
        return true;
    double *deviations = NEW(in.arena, double, names.count);
    *noise = deviations;
    return read_by_name(in, &(Field){name, read_not_negative, .item_size = sizeof(double)}, names, what,
                        deviations);
}

static bool read_sensors(Reading in, const System *system, ClosedLoopRequest *request) {
    static const char WHAT[] = "state or output";
    const Names names = measurable_names(in.arena, system);
    const cJSON *measured = json_member(in.json, "measured");
    if (measured && !read_name_list(reading_at(in, measured), names, WHAT, (bool **)&request->measured))
        return error_in_field(in.error, "measured");
    return read_noise(in, "noise", names, WHAT, &request->noise);
}

/* The plant is built as the controller believes, unless it is said to be otherwise. */
static void share_design(Arena *arena, const Scenario *believed, Scenario *plant) {
    const System *system = plant->system;
    for (int i = 0; i < system->spec.design_count; i++) {
        Signal *own = &plant->settings[system_design_setting(system, i)];
        const int twin = names_find(system_design(believed->system), system->spec.design[i].name);
        if (!own->guessed || twin < 0)
            continue;
        *own = believed->settings[system_design_setting(believed->system, twin)];
        own->guessed = false;
    }
    scenario_derive_starts(arena, plant);
}

static void share_starts(const Scenario *believed, Scenario *plant) {
    for (int i = 0; i < plant->system->spec.state_count; i++) {
        const int twin = names_find(system_states(believed->system), plant->system->spec.states[i].name);
        if (twin >= 0)
            plant->initial[i] = given_or(plant->initial[i], believed->initial[twin]);
    }
}

/* So `violation` covers the bounds that the controller was given in place of its system's. */
static void share_bounds(const Scenario *believed, Scenario *plant) {
    for (int i = 0; i < plant->system->spec.state_count; i++) {
        const int twin = names_find(system_states(believed->system), plant->system->spec.states[i].name);
        if (twin < 0 || scenario_bounds_are_series(believed, twin))
            continue;
        const Variable *own = &believed->system->spec.states[twin];
        if (believed->min[twin] != own->min)
            plant->min[i] = believed->min[twin];
        if (believed->max[twin] != own->max)
            plant->max[i] = believed->max[twin];
    }
}

static bool read_plant(Reading in, const Library *library, LoopDocument *document) {
    ClosedLoopRequest *request = &document->request;
    const Scenario *believed = &request->controller.scenario;
    const System *system = believed->system;
    /* Without whole equations, the plant can only be what the model says. */
    const bool whole = system->dynamics && system->spec.function_count == 0;
    const Model *model = whole || json_member(in.json, "system") ? NULL : believed->model;
    if (!read_fields(in, FIELDS(PLANT), document) ||
        (json_member(in.json, "system") && !read_request_system(in, library, &system)) ||
        !read_request_model(in, library, "model", &model) || !take_model(in, model, &system) ||
        !read_scenario_of(in, system, model, &request->plant))
        return false;
    share_design(in.arena, believed, &request->plant);
    share_starts(believed, &request->plant);
    share_bounds(believed, &request->plant);
    request->delay = json_member(in.json, "delay") ? &document->delay : NULL;
    return read_sensors(in, system, request) &&
           read_noise(in, "process_noise", system_states(system), "state", &request->process_noise);
}

static bool set_timing(LoopDocument *document, Error *error) {
    Scenario *plant = &document->request.plant;
    const double duration = document->duration;
    plant->horizon =
        duration ? (Horizon){duration, duration, duration} : document->request.controller.scenario.horizon;
    if (!document->period)
        return true;
    const double periods = plant->horizon.max / document->period;
    if (!(periods < MAX_STEPS + 0.5 && fabs(periods - round(periods)) < 1e-6 * periods))
        return error_invalid(error, "period",
                             "the duration is %g periods; make it a whole number of them, from 1 to %d",
                             periods, MAX_STEPS);
    plant->steps = (int)round(periods);
    return true;
}

static bool decode(Reading in, const Library *library, void *decoded) {
    static const cJSON EMPTY = {.type = cJSON_Object};
    LoopDocument *document = decoded;
    document->plant = &EMPTY;
    if (!read_fields(in, FIELDS(CLOSED_LOOP), document))
        return false;
    if (!read_loop_controller(reading_at(in, document->controller), library, &document->request.controller))
        return error_in_field(in.error, "controller");
    if (!read_plant(reading_at(in, document->plant), library, document))
        return error_in_field(in.error, "plant");
    return set_timing(document, in.error);
}

/* The solver knows the duration and the period as the plant's horizon and steps. */
static bool reword_timing(const LoopDocument *document, Error *error) {
    if (strcmp(error->path, "/plant/horizon") == 0) {
        *error->path = '\0';
        return error_in_field(error, "duration");
    }
    if (strcmp(error->path, "/plant/steps") != 0)
        return false;
    return document->period
               ? error_invalid(error, "period", "a discrete system's period is 1; leave it out")
               : error_invalid(error, "duration", "the loop may run for at most %d periods", MAX_STEPS);
}

static bool validate(Arena *arena, const void *decoded, Error *error) {
    (void)arena;
    const LoopDocument *document = decoded;
    return closed_loop_validate(&document->request, error) || reword_timing(document, error);
}

static Footprint footprint(const void *decoded) {
    return closed_loop_footprint(&((const LoopDocument *)decoded)->request);
}

static void warn_of_unused_noise(Arena *arena, const ClosedLoopRequest *request, Warnings *warnings) {
    const System *plant = request->plant.system;
    const Names names = measurable_names(arena, plant);
    for (int i = 0; request->noise && i < names.count; i++)
        if (request->noise[i] > 0 &&
            !wiring_measures(request->controller.scenario.system, plant, request->measured, i))
            *PUSH(arena, *warnings) =
                arena_printf(arena, "'%s' is not among the plant's 'measured', so its noise has no effect",
                             names_at(names, i));
}

/* What the controller made of each period. */
static void write_steps(Text *out, const System *system, const ClosedLoop *loop) {
    const int steps = loop->trajectory.nodes - 1;
    if (loop->estimates)
        write_series(out, "estimates", system_states(system), loop->estimates, steps);
    const Names names = disturbance_names(out->arena, system);
    int written = 0;
    for (int i = 0; i < names.count; i++) {
        if (!loop->disturbances[i])
            continue;
        if (written++ == 0)
            json_begin_object(out, "disturbances");
        json_numbers(out, names_at(names, i), loop->disturbances[i], steps);
    }
    if (written)
        json_end_object(out);
    json_begin_array(out, "step_statuses");
    for (int k = 0; k < steps; k++)
        json_string(out, NULL, PLAN_STATUS_NAMES[loop->step_statuses[k]]);
    json_end_array(out);
}

static bool run(Arena *arena, const void *decoded, const Monitor *monitor, Outcome *outcome, Error *error) {
    const ClosedLoopRequest *request = &((const LoopDocument *)decoded)->request;
    ClosedLoop loop;
    if (!closed_loop_run(arena, request, monitor, &loop, error))
        return false;

    const System *system = request->plant.system;
    Text *out = &outcome->result;
    Warnings warnings = {0};
    const double end = request->plant.horizon.max;
    warn_of_scenario(arena, &request->controller.scenario, end + request->controller.scenario.horizon.max,
                     &warnings);
    warn_of_scenario(arena, &request->plant, end, &warnings);
    warn_of_guesses(arena, &request->controller.scenario, "the controller", &warnings);
    warn_of_guesses(arena, &request->plant, "the plant", &warnings);
    warn_of_unused_noise(arena, request, &warnings);
    write_warnings(out, warnings);
    json_number(out, "cost", loop.cost);
    json_number(out, "violation", loop.violation);
    json_begin_object(out, "statuses");
    for (int status = 0; status < PLAN_STATUS_COUNT; status++)
        if (loop.statuses[status])
            json_integer(out, PLAN_STATUS_NAMES[status], loop.statuses[status]);
    json_end_object(out);
    if (loop.limited_count)
        json_strings(out, "limited_by_data", NAMES(loop.limited_by_data, loop.limited_count));
    write_integration(out, loop.integration);
    json_number(out, "median_solve_ms", loop.median_solve_ms);
    json_number(out, "worst_solve_ms", loop.worst_solve_ms);
    write_trajectory(out, system, &loop.trajectory);
    write_series(out, "controls", system_controls(system), loop.controls, loop.trajectory.nodes - 1);
    write_steps(out, request->controller.scenario.system, &loop);
    return true;
}

const TaskType CLOSED_LOOP_TASK = {"closed_loop", sizeof(LoopDocument), decode, validate, footprint,
                                   .run = run};
