/* Checking a system's description. Its expressions are parsed in equations.c. */
#include "model/system.h"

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
    return check_count(spec->state_count, MAX_STATES, "states", error) &&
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

/* Far enough inside a double's range that steps, their squares and their reciprocals are numbers too. */
static bool check_span(double span, Error *error) {
    static const double SHORTEST = 1e-100, LONGEST = 1e100;
    return (span >= SHORTEST && span <= LONGEST) ||
           error_set(error, ERROR_INVALID, "the horizon must be positive, from %g to %g, not %g", SHORTEST,
                     LONGEST, span);
}

bool system_check_horizon(const SystemSpec *spec, Horizon horizon, Error *error) {
    const bool fixed = horizon.min == horizon.max;
    if (spec->discrete &&
        !(fixed && horizon.min == rint(horizon.min) && horizon.min >= 1 && horizon.min <= MAX_STEPS))
        return error_set(error, ERROR_INVALID,
                         "a discrete system's horizon counts steps: give a whole number from 1 to %d",
                         MAX_STEPS);
    if (fixed)
        return check_span(horizon.min, error);
    if (!(horizon.min >= 0 && horizon.min < horizon.max))
        return error_set(error, ERROR_INVALID, "a free horizon needs 0 <= min < max, not %g and %g",
                         horizon.min, horizon.max);
    if (isnan(horizon.guess)
            ? !isfinite(horizon.max)
            : !(horizon.guess > 0 && horizon.guess >= horizon.min && horizon.guess <= horizon.max))
        return error_invalid(error, "guess", "a free horizon needs a positive guess between its min and max");
    return check_span(isnan(horizon.guess) ? horizon.max : horizon.guess, error);
}

System *system_compile(Arena *arena, const SystemSpec *spec, Error *error) {
    if (!check_counts(spec, error) || !check_bounds(spec->states, spec->state_count, "states", error) ||
        !check_bounds(spec->controls, spec->control_count, "controls", error))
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

bool *system_dependents(Arena *arena, const System *system, int first, int end) {
    bool *symbols = NEW(arena, bool, system->symbol_count);
    for (int i = first; i < end; i++)
        symbols[i] = true;
    return graph_dependents(arena, system->graph, symbols);
}
