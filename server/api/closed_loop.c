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

typedef struct {
    ClosedLoopRequest request;
    const cJSON *controller, *plant;
    double duration, period; /* 0 when absent */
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
    {.name = "system"},  MODEL_FIELD,          {.name = "parameters"}, {.name = "inputs"},
    {.name = "initial"}, {.name = "measured"}, {.name = "noise"},      {.name = "process_noise"},
};

static bool read_loop_controller(Reading in, const Library *library, ControllerSpec *spec) {
    ControllerChanges changes;
    if (!library_read(in, library, DOCUMENT_CONTROLLER, read_json, &in.json) ||
        !read_controller(in, library, spec, &changes))
        return false;
    changes_apply(in.arena, &changes, &spec->scenario);
    return true;
}

static bool check_same_names(Names plant, Names controller, const char *what, Error *error) {
    if (plant.count != controller.count)
        return error_invalid(error, "system",
                             "the plant has %d %s but the controller has %d; make them the same", plant.count,
                             what, controller.count);
    for (int i = 0; i < plant.count; i++)
        if (strcmp(names_at(plant, i), names_at(controller, i)) != 0)
            return error_invalid(
                error, "system",
                "the plant has '%s' where the controller has '%s'; give them the same %s, in the same order",
                names_at(plant, i), names_at(controller, i), what);
    return true;
}

static bool check_same_variables(const System *plant, const System *controller, Error *error) {
    return check_same_names(system_states(plant), system_states(controller), "states", error) &&
           check_same_names(system_controls(plant), system_controls(controller), "controls", error) &&
           check_same_names(system_outputs(plant), system_outputs(controller), "outputs", error);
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

static bool read_plant(Reading in, const Library *library, ClosedLoopRequest *request) {
    const Scenario *believed = &request->controller.scenario;
    const System *system = believed->system;
    const Model *model = NULL;
    if (!read_fields(in, FIELDS(PLANT), NULL) ||
        (json_member(in.json, "system") && !read_request_system(in, library, &system)) ||
        !check_same_variables(system, believed->system, in.error) ||
        !read_request_model(in, library, "model", &model) ||
        !read_scenario_of(in, system, model, &request->plant))
        return false;
    share_design(in.arena, believed, &request->plant);
    for (int i = 0; i < system->spec.state_count; i++)
        request->plant.initial[i] = given_or(request->plant.initial[i], believed->initial[i]);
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
    if (!read_plant(reading_at(in, document->plant), library, &document->request))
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
    write_warnings(out, warnings);
    json_number(out, "cost", loop.cost);
    json_number(out, "violation", loop.violation);
    json_begin_object(out, "statuses");
    for (int status = 0; status < PLAN_STATUS_COUNT; status++)
        if (loop.statuses[status])
            json_integer(out, PLAN_STATUS_NAMES[status], loop.statuses[status]);
    json_end_object(out);
    write_integration(out, loop.integration);
    json_number(out, "median_solve_ms", loop.median_solve_ms);
    json_number(out, "worst_solve_ms", loop.worst_solve_ms);
    write_trajectory(out, system, &loop.trajectory);
    write_series(out, "controls", system_controls(system), loop.controls, loop.trajectory.nodes - 1);
    return true;
}

const TaskType CLOSED_LOOP_TASK = {"closed_loop", sizeof(LoopDocument), decode, validate, footprint,
                                   .run = run};
