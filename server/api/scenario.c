#include "api/scenario.h"

#include "api/model.h"
#include "api/system.h"
#include "base/capacity.h"
#include "common/json_write.h"

bool read_request_system(Reading request, const Library *library, const System **system) {
    const Reading in = reading_at(request, json_member(request.json, "system"));
    return library_read(in, library, DOCUMENT_SYSTEM, read_system, system) ||
           error_in_field(in.error, "system");
}

bool read_request_model(Reading request, const Library *library, const char *field, const Model **model) {
    const Reading in = reading_at(request, json_member(request.json, field));
    return !in.json || library_read(in, library, DOCUMENT_MODEL, read_model, model) ||
           error_in_field(in.error, field);
}

bool read_state_values(Reading request, const char *field, const System *system, double *values) {
    const Field by_state = {field, read_number_or_null, .item_size = sizeof *values};
    return read_by_name(request, &by_state, system_states(system), "state", values);
}

bool read_signal(Reading in, void *value) {
    static const Field SERIES = {"a series", read_number, .item_size = sizeof(double),
                                 .max_items = MAX_STEPS + 1};
    Signal *signal = value;
    if (cJSON_IsNumber(in.json)) {
        *signal = (Signal){&in.json->valuedouble, .count = 1};
        return true;
    }
    if (!cJSON_IsArray(in.json))
        return reading_expected(in, "a number or an array of numbers");
    signal->values = read_items(in, &SERIES, &signal->count);
    return signal->values &&
           (signal->count > 0 || error_set(in.error, ERROR_INVALID, "the array is empty; give it a value"));
}

bool read_signals(Reading request, const char *field, Names names, const char *what, Signal *signals) {
    const Field by_name = {field, read_signal, .item_size = sizeof *signals};
    return read_by_name(request, &by_name, names, what, signals);
}

bool read_settings(Reading request, const System *system, Signal *settings) {
    const SystemSpec *spec = &system->spec;
    return read_signals(request, "parameters", system_settings(system), "parameter", settings) &&
           read_signals(request, "inputs", NAMES(spec->inputs, spec->input_count), "input",
                        settings + spec->parameter_count);
}

bool read_scenario_of(Reading request, const System *system, const Model *model, Scenario *scenario) {
    static const Field HORIZON = {"horizon", read_horizon, AT(Scenario, horizon)};
    static const Field STEPS = {"steps", read_int, AT(Scenario, steps), .min = 1, .max = MAX_STEPS};
    return scenario_init(request.arena, system, model, scenario, request.error) &&
           read_field(request, &HORIZON, scenario) && read_field(request, &STEPS, scenario) &&
           read_state_values(request, "initial", system, scenario->initial) &&
           read_settings(request, system, scenario->settings);
}

bool read_scenario(Reading request, const Library *library, Scenario *scenario) {
    const System *system;
    const Model *model = NULL;
    return read_request_system(request, library, &system) &&
           read_request_model(request, library, "model", &model) &&
           read_scenario_of(request, system, model, scenario);
}

void write_series(Text *out, const char *name, Names names, const double *values, int length) {
    json_begin_object(out, name);
    for (int i = 0; i < names.count; i++)
        json_numbers(out, names_at(names, i), values + (ptrdiff_t)i * length, length);
    json_end_object(out);
}

void write_trajectory(Text *out, const System *system, const Trajectory *trajectory) {
    json_numbers(out, "time", trajectory->time, trajectory->nodes);
    write_series(out, "states", system_states(system), trajectory->states, trajectory->nodes);
    if (system->spec.output_count)
        write_series(out, "outputs", system_outputs(system), trajectory->outputs, trajectory->nodes);
}
