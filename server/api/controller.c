#include "api/controller.h"

#include <math.h>
#include <string.h>

#include "api/changes.h"
#include "api/design.h"
#include "api/goal.h"
#include "api/limits.h"
#include "api/scenario.h"
#include "api/scenario_set.h"
#include "api/vectors.h"
#include "base/capacity.h"
#include "bounds.h"
#include "common/json_write.h"
#include "estimate/estimator.h"

Names measurable_names(Arena *arena, const System *system) {
    return names_join(arena, system_states(system), system_outputs(system));
}

Names disturbance_names(Arena *arena, const System *system) {
    return names_join(arena, names_join(arena, system_states(system), system_controls(system)),
                      system_settings(system));
}

bool read_deadline(Reading in, void *value) {
    return read_positive(in, value) &&
           (in.json->valuedouble <= MAX_DEADLINE_MS ||
            error_set(in.error, ERROR_TOO_LARGE, "deadline_ms is at most %d", MAX_DEADLINE_MS));
}

static const char ESTIMABLE[] = "state, control, parameter or input";

/* A null asks for the default. */
static bool read_drift(Reading in, void *value) {
    *(double *)value = NAN;
    return cJSON_IsNull(in.json) || read_positive(in, value);
}

static bool read_disturbances(Reading estimator, const System *system, double **drifts) {
    static const Field DRIFTS = {"disturbances", read_drift, .item_size = sizeof(double)};
    const cJSON *json = json_member(estimator.json, DRIFTS.name);
    if (!json)
        return true;
    const Names names = disturbance_names(estimator.arena, system);
    *drifts = NEW(estimator.arena, double, names.count);
    if (cJSON_IsObject(json))
        return read_by_name(estimator, &DRIFTS, names, ESTIMABLE, *drifts);
    bool *listed;
    if (!read_name_list(reading_at(estimator, json), names, ESTIMABLE, &listed))
        return error_in_field(estimator.error, DRIFTS.name);
    for (int i = 0; i < names.count; i++)
        (*drifts)[i] = listed[i] ? NAN : 0;
    return true;
}

static bool read_estimator(Reading in, const System *system, EstimatorSpec *spec) {
    static const Field ESTIMATOR[] = {
        {"kind", read_choice, AT(EstimatorSpec, kind), CHOICES(ESTIMATOR_KIND_NAMES)},
        {"window", read_int, AT(EstimatorSpec, window), .min = 1, .max = MAX_ESTIMATOR_WINDOW},
        {.name = "measurement_noise"},
        {.name = "process_noise"},
        {.name = "disturbances"},
        {.name = "initial_uncertainty"}};
    static const Field MEASUREMENT = {"measurement_noise", read_positive, .item_size = sizeof(double)};
    static const Field PROCESS = {"process_noise", read_not_negative, .item_size = sizeof(double)};
    static const Field UNCERTAINTY = {"initial_uncertainty", read_not_negative, .item_size = sizeof(double)};
    return read_fields(in, FIELDS(ESTIMATOR), spec) &&
           read_vector_by_name(in, &UNCERTAINTY, disturbance_names(in.arena, system), ESTIMABLE,
                               &spec->initial_uncertainty) &&
           read_vector_by_name(in, &MEASUREMENT, measurable_names(in.arena, system), "state or output",
                               &spec->measurement_noise) &&
           read_vector_by_name(in, &PROCESS, system_states(system), "state", &spec->process_noise) &&
           read_disturbances(in, system, &spec->disturbances);
}

static const Field CONTROLLER[] = {
    SCENARIO_FIELDS,
    SCENARIO_SET_FIELDS,
    {.name = "times"},
    LIMIT_FIELDS,
    GOAL_FIELDS,
    {"mode", read_choice, AT(ControllerSpec, mode), CHOICES(MODE_NAMES)},
    {"shrinking", read_bool, AT(ControllerSpec, shrinking)},
    {"extrapolate", read_bool, AT(ControllerSpec, extrapolate)},
    {"enforce", read_choice, AT(ControllerSpec, enforce), CHOICES(ENFORCEMENT_NAMES)},
    {"integrator", read_auto_integrator, AT(ControllerSpec, integrator)},
    {"substeps", read_int, AT(ControllerSpec, substeps), .min = 1, .max = MAX_SUBSTEPS},
    {"tolerance", read_positive, AT(ControllerSpec, tolerance)},
    {"deadline_ms", read_deadline, AT(ControllerSpec, deadline_ms)},
    {"delay", read_not_negative, AT(ControllerSpec, delay)},
    {.name = "estimator"},
    {.name = "changes"},
    {.name = "id"},
    {.name = "recent_steps"},
};

bool read_controller(Reading in, const Library *library, ControllerSpec *spec, ControllerChanges *changes) {
    *spec = (ControllerSpec){0};
    *changes = (ControllerChanges){0};
    if (!read_fields(in, FIELDS(CONTROLLER), spec) || !goal_expand_for_controller(&in, library) ||
        !read_stated_scenario(in, library, read_scenario, &spec->scenario) ||
        !read_times(in, false, &spec->scenario) || !read_limits(in, &spec->scenario) ||
        !goal_check_given(&spec->scenario, in.error) ||
        !read_scenario_set(in, library, &spec->scenario, 0, &spec->scenarios))
        return false;
    if (spec->scenarios.count > 0 && spec->scenarios.shared_steps == 0)
        spec->scenarios.shared_steps = 1;
    const System *system = spec->scenario.system;
    const cJSON *estimator = json_member(in.json, "estimator"), *change_set = json_member(in.json, "changes");
    if (estimator && !read_estimator(reading_at(in, estimator), system, &spec->estimator))
        return error_in_field(in.error, "estimator");
    if (!spec->estimator.disturbances)
        spec->estimator.disturbances = estimator_default_disturbances(in.arena, system);
    return !change_set || read_change_set(reading_at(in, change_set), system, changes) ||
           error_in_field(in.error, "changes");
}

bool controller_detach(Reading in, const Library *library, const char **body, const char **changes) {
    if (!read_fields(in, FIELDS(CONTROLLER), &(ControllerSpec){0}) ||
        !goal_expand_for_controller(&in, library))
        return false;
    Text kept = {.arena = in.arena}, apart = {.arena = in.arena};
    json_begin_object(&kept, NULL);
    json_begin_object(&apart, NULL);
    for (const cJSON *member = in.json->child; member; member = member->next) {
        const char *name = member->string;
        const int kind = names_find(NAMES(DOCUMENT_KIND_NAMES, DOCUMENT_KIND_COUNT), name);
        if (cJSON_IsNull(member) || strcmp(name, "id") == 0 || strcmp(name, "recent_steps") == 0)
            continue;
        if (strcmp(name, "scenarios") == 0) {
            if (!detach_scenarios(reading_at(in, member), library, &kept))
                return false;
            continue;
        }
        const cJSON *value = member;
        if (kind >= 0 &&
            !library_read(reading_at(in, member), library, (DocumentKind)kind, read_json, &value))
            return error_in_field(in.error, name);
        json_tree(strcmp(name, "changes") == 0 ? &apart : &kept, name, value);
    }
    json_end_object(&kept);
    json_end_object(&apart);
    *body = text_string(&kept);
    *changes = text_string(&apart);
    return true;
}

const char *controller_summary(Arena *arena, const ControllerSpec *spec, const Controller *controller) {
    Text out = {.arena = arena};
    json_begin_object(&out, NULL);
    json_string(&out, "system", spec->scenario.system->spec.name);
    json_string(&out, "mode", MODE_NAMES[spec->mode]);
    json_bool(&out, "shrinking", spec->shrinking);
    json_number(&out, "horizon", spec->scenario.horizon.max);
    json_integer(&out, "steps", controller_steps(controller));
    write_integration(&out, controller_integration(controller));
    Warnings warnings = {0};
    warn_of_guesses(arena, &spec->scenario, "the controller", &warnings);
    warn_of_long_delays(arena, &spec->scenario, &warnings);
    write_warnings(&out, warnings);
    json_end_object(&out);
    return text_string(&out);
}
