#include "model/compile.h"

#include <math.h>

#include "base/capacity.h"
#include "model/equations.h"

static bool check_count(int count, int most, const char *field, Error *error) {
    return count <= most ||
           error_invalid(error, field, "there are %d %s, and the limit is %d", count, field, most);
}

static bool check_counts(const SystemSpec *spec, Error *error) {
    if (spec->state_count < 1)
        return error_invalid(error, "states", "a system needs at least one state");
    if (spec->equation_count != spec->algebraic_count)
        return error_invalid(error, "equations",
                             "there must be an equation for each algebraic variable, not %d for %d",
                             spec->equation_count, spec->algebraic_count);
    return check_count(spec->algebraic_count, MAX_ALGEBRAIC, "algebraic", error) &&
           check_count(spec->state_count, MAX_STATES, "states", error) &&
           check_count(spec->control_count, MAX_CONTROLS, "controls", error) &&
           check_count(spec->parameter_count, MAX_PARAMETERS, "parameters", error) &&
           check_count(spec->input_count, MAX_PARAMETERS - spec->parameter_count, "inputs", error) &&
           check_count(spec->definition_count, MAX_DEFINITIONS, "definitions", error) &&
           check_count(spec->output_count, MAX_OUTPUTS, "outputs", error) &&
           check_count(spec->constraint_count, MAX_CONSTRAINTS, "constraints", error) &&
           check_count(spec->terminal_constraint_count, MAX_CONSTRAINTS, "terminal_constraints", error);
}

static bool check_bounds(const Variable *variables, int count, const char *field, Error *error) {
    for (int i = 0; i < count; i++)
        if (!(variables[i].min <= variables[i].max)) {
            error_invalid(error, "min", "the min of '%.64s' (%g) is above its max (%g)", variables[i].name,
                          variables[i].min, variables[i].max);
            error_in_item(error, i);
            return error_in_field(error, field);
        }
    return true;
}

System *system_compile(Arena *arena, const SystemSpec *spec, Error *error) {
    if (!check_counts(spec, error) || !check_bounds(spec->states, spec->state_count, "states", error) ||
        !check_bounds(spec->controls, spec->control_count, "controls", error) ||
        !check_bounds(spec->algebraic, spec->algebraic_count, "algebraic", error))
        return NULL;
    const bool has_horizon = !isnan(spec->horizon.min) || !isnan(spec->horizon.max);
    if (has_horizon && !system_check_horizon(spec, spec->horizon, error)) {
        error_in_field(error, "horizon");
        return NULL;
    }

    System *system = NEW(arena, System, 1);
    system->spec = *spec;
    system->setting_count = spec->parameter_count + spec->input_count;
    system->settings = NEW(arena, NamedValue, system->setting_count);
    for (int i = 0; i < system->setting_count; i++)
        system->settings[i] =
            i < spec->parameter_count ? spec->parameters[i] : spec->inputs[i - spec->parameter_count];
    system->first_control = spec->state_count;
    system->first_setting = system->first_control + spec->control_count;
    system->time_symbol = system->first_setting + system->setting_count;
    system->symbol_count = system->time_symbol + 1;
    return equations_parse(arena, system, error) ? system : NULL;
}
