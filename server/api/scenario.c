#include "api/scenario.h"

#include "api/model.h"
#include "api/system.h"
#include "base/capacity.h"
#include "common/json_write.h"
#include "compile/compile.h"
#include "phases/join.h"

static const double SAME_HORIZON = 1e-9; /* allows for the rounding in a client's sum of its steps */

static bool read_phased_system(Reading request, const Library *library, const System **system) {
    const Reading in = reading_at(request, json_member(request.json, "system"));
    return library_read(in, library, DOCUMENT_SYSTEM, read_system, system) ||
           error_in_field(in.error, "system");
}

static bool time_phases(Reading request, const System **system) {
    if ((*system)->phases)
        *system = phases_in_time(request.arena, *system, request.error);
    return *system || error_in_field(request.error, "system");
}

bool read_request_system(Reading request, const Library *library, const System **system) {
    return read_phased_system(request, library, system) && time_phases(request, system);
}

static bool take_network(Reading request, const Model *model, const System **system) {
    const bool wants_gradient = json_member(request.json, "loss_gradient");
    *system = (wants_gradient ? system_with_variable_weights : system_with_model)(request.arena, *system,
                                                                                  model, request.error);
    if (!*system)
        error_in_field(request.error, "system");
    return *system;
}

bool take_model(Reading request, const Model *model, const System **system) {
    return take_network(request, model, system) && time_phases(request, system);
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

bool read_settings(Reading request, const System *system, Signal *settings) {
    const SystemSpec *spec = &system->spec;
    return read_signals(request, "parameters", system_given_settings(system), "parameter", settings) &&
           read_signals(request, "inputs", NAMES(spec->inputs, spec->input_count), "input",
                        settings + spec->parameter_count);
}

/* After the settings, on which the starts may depend. */
static bool read_initial(Reading request, Scenario *scenario) {
    const System *system = scenario->system;
    scenario_derive_starts(request.arena, scenario);
    if (!read_state_values(request, "initial", system, scenario->initial))
        return false;
    const cJSON *initial = json_member(request.json, "initial");
    for (const cJSON *item = initial && scenario->derived ? initial->child : NULL; item; item = item->next)
        scenario->derived[names_find(system_states(system), item->string)] = false;
    return true;
}

bool read_scenario_of(Reading request, const System *system, const Model *model, Scenario *scenario) {
    static const Field HORIZON = {"horizon", read_horizon, AT(Scenario, horizon)};
    static const Field STEPS = {"steps", read_int, AT(Scenario, steps), .min = 1, .max = MAX_STEPS};
    return scenario_init(request.arena, system, model, scenario, request.error) &&
           read_field(request, &HORIZON, scenario) && read_field(request, &STEPS, scenario) &&
           read_settings(request, system, scenario->settings) && read_initial(request, scenario);
}

static bool read_scenario_by(bool (*take)(Reading, const Model *, const System **), Reading request,
                             const Library *library, Scenario *scenario) {
    const System *system;
    const Model *model = NULL;
    return read_phased_system(request, library, &system) &&
           read_request_model(request, library, "model", &model) && take(request, model, &system) &&
           read_scenario_of(request, system, model, scenario);
}

bool read_scenario(Reading request, const Library *library, Scenario *scenario) {
    return read_scenario_by(take_model, request, library, scenario);
}

bool read_phased_scenario(Reading request, const Library *library, Scenario *scenario) {
    return read_scenario_by(take_network, request, library, scenario);
}

bool take_times(Reading request, Signal times, Scenario *scenario) {
    if (times.count == 0)
        return true;
    if (json_member(request.json, "steps"))
        return error_invalid(request.error, "times", "'times' takes the place of 'steps'; give only one");
    if (times.count < 2 || times.values[0] != 0)
        return error_invalid(request.error, "times", "the times must start at 0, and end at the horizon");
    scenario->times = times.values;
    scenario->steps = times.count - 1;
    return true;
}

bool read_times(Reading request, bool may_be_free, Scenario *scenario) {
    static const Field TIMES = {"times", read_rising_times, .offset = 0};
    Signal times = {0};
    if (!read_field(request, &TIMES, &times) || !take_times(request, times, scenario))
        return false;
    if (times.count == 0)
        return true;

    const double end = times.values[scenario->steps];
    const bool stated = json_member(request.json, "horizon");
    if (scenario_has_free_time(scenario) && (may_be_free || stated))
        return true;
    if (stated && !(fabs(scenario->horizon.max - end) <= SAME_HORIZON * end))
        return error_invalid(request.error, "horizon",
                             "the times end at %.16g, but the horizon is %.16g; leave the horizon out", end,
                             scenario->horizon.max);
    scenario->horizon = (Horizon){end, end, end};
    return system_check_horizon(&scenario->system->spec, scenario->horizon, request.error) ||
           error_in_field(request.error, "times");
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

bool read_auto_integrator(Reading in, void *value) {
    static const char *const CHOSEN[] = {"auto", "rk4", "radau"};
    static const Field NARROW = {"integrator", CHOICES(CHOSEN)}, ANY = {"integrator", CHOICES(INTEGRATORS)};
    in.field = &NARROW;
    if (!read_choice(in, value))
        return false;
    in.field = &ANY;
    return read_choice(in, value);
}

void write_integration(Text *out, IntegratorChoice choice) {
    json_string(out, "integrator", INTEGRATORS[choice.integrator].name);
    json_integer(out, "substeps", choice.substeps);
}
