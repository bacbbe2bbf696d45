#include "api/step.h"

#include <math.h>

#include "api/changes.h"
#include "api/controller.h"
#include "api/limits.h"
#include "api/scenario.h"
#include "api/vectors.h"
#include "common/json_write.h"

static const Field STEP[] = {
    {.name = "state"},
    {"time", read_number, AT(ControllerStep, time)},
    {.name = "measurements"},
    {.name = "applied"},
    {"deadline_ms", read_deadline, AT(ControllerStep, deadline_ms)},
    {"prediction", read_bool, AT(ControllerStep, prediction)},
    CHANGE_FIELDS,
};

static bool read_state(Reading in, Names states, ControllerStep *step) {
    static const Field STATE = {"state", read_number, .item_size = sizeof(double)};
    if (!read_vector_by_name(in, &STATE, states, "state", (double **)&step->state))
        return false;
    for (int i = 0; step->state && i < states.count; i++)
        if (isnan(step->state[i]))
            return error_invalid(in.error, "state",
                                 "the state lacks '%s'; add it, or send 'measurements' instead",
                                 names_at(states, i));
    return true;
}

static bool read_measurements(Reading in, const System *system, ControllerStep *step) {
    static const Field MEASUREMENTS = {"measurements", read_number_or_null, .item_size = sizeof(double)};
    if (!json_member(in.json, MEASUREMENTS.name))
        return step->state ||
               error_invalid(in.error, "state", "a step needs 'state' or 'measurements'; add one");
    if (step->state)
        return error_invalid(in.error, MEASUREMENTS.name, "a step takes 'state' or 'measurements', not both");
    return read_vector_by_name(in, &MEASUREMENTS, measurable_names(in.arena, system), "state or output",
                               (double **)&step->measurements);
}

bool read_step(Reading in, const System *system, ControllerStep *step) {
    double *applied = json_member(in.json, "applied") ? unstated(in.arena, system->spec.control_count) : NULL;
    *step = (ControllerStep){.time = NAN, .applied = applied};
    return read_fields(in, FIELDS(STEP), step) && read_state(in, system_states(system), step) &&
           read_measurements(in, system, step) && read_applied(in, system, applied) &&
           read_changes(in, system, &step->changes);
}

void write_step_outcome(Text *out, const System *system, const ControllerReply *reply) {
    write_vector_by_name(out, "control", system_controls(system), reply->control);
    json_string(out, "status", PLAN_STATUS_NAMES[reply->status]);
    if (reply->reason)
        json_string(out, "reason", reply->reason);
    json_number(out, "step_time", reply->time);
    json_bool(out, "cold", reply->cold);
    json_integer(out, "iterations", reply->iterations);
    json_number(out, "solve_ms", reply->solve_ms);
    json_number(out, "wait_ms", reply->wait_ms);
}

void write_step_reply(Text *out, const System *system, const ControllerReply *reply, Warnings warnings) {
    json_begin_object(out, NULL);
    write_step_outcome(out, system, reply);
    write_warnings(out, warnings);
    if (reply->limited_by_data.count)
        json_strings(out, "limited_by_data", reply->limited_by_data);
    if (reply->estimate)
        write_vector_by_name(out, "estimate", system_states(system), reply->estimate);
    if (reply->disturbances)
        write_vector_by_name(out, "disturbances", disturbance_names(out->arena, system), reply->disturbances);
    if (reply->prediction.nodes) {
        write_trajectory(out, system, &reply->prediction);
        write_series(out, "controls", system_controls(system), reply->controls, reply->prediction.nodes - 1);
    }
    json_end_object(out);
}
