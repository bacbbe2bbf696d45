#include "api/design.h"

#include "base/numbers.h"
#include "base/rows.h"
#include "common/json_write.h"

/* A parameter often divides, and at 0 a product has no derivative in its other factors. So without a guess it
 * starts inside its bounds, and away from 0. */
static double usual_guess(double min, double max) {
    const double middle = min / 2 + max / 2;
    if (max - min < NO_REAL_BOUND)
        return middle != 0 ? middle : max / 2;
    return min >= 1 ? 2 * min : max > 1 ? 1 : max > 0 ? max / 2 : lesser(2 * max, -1);
}

bool read_parameter(Reading in, void *value) {
    static const Field DESIGN[] = {
        {"min", read_number, AT(Variable, min)},
        {"max", read_number, AT(Variable, max)},
        {"guess", read_number, AT(Variable, guess[0])},
    };
    Variable *parameter = value;
    if (cJSON_IsNumber(in.json))
        return read_number(in, &parameter->guess[0]);
    if (!cJSON_IsObject(in.json))
        return reading_expected(in, "a number, or an object with min, max and guess");
    *parameter = variable_named(in.json->string);
    if (!read_fields(in, FIELDS(DESIGN), parameter))
        return false;
    const double min = parameter->min, max = parameter->max, guess = parameter->guess[0];
    if (min > max)
        return error_invalid(in.error, "min", "the min of '%.64s' (%g) is above its max (%g)",
                             parameter->name, min, max);
    if (guess < min || guess > max)
        return error_invalid(in.error, "guess", "the guess for '%.64s' (%g) is outside its bounds, %g to %g",
                             parameter->name, guess, min, max);
    return true;
}

bool read_start(Reading in, void *value) {
    Variable *state = value;
    return cJSON_IsString(in.json)   ? read_text(in, &state->start)
           : cJSON_IsNumber(in.json) ? read_number(in, &state->initial)
                                     : reading_expected(in, "a number, or an expression of parameters");
}

void take_parameters(Arena *arena, const ParameterDocument *parameters, SystemSpec *spec) {
    int designed = 0;
    for (int i = 0; i < spec->parameter_count; i++)
        designed += parameters[i].value.name != NULL;
    spec->parameters = NEW(arena, NamedValue, spec->parameter_count);
    spec->design = NEW(arena, Variable, designed);
    spec->design_settings = NEW(arena, int, designed);
    for (int i = 0; i < spec->parameter_count; i++) {
        const Variable *own = &parameters[i].value;
        spec->parameters[i] =
            (NamedValue){parameters[i].name, given_or(own->guess[0], usual_guess(own->min, own->max))};
        if (!own->name)
            continue;
        spec->design[spec->design_count] = *own;
        spec->design_settings[spec->design_count++] = i;
    }
}

bool read_design(Reading in, const System *system, const double **values) {
    static const Field PARAMETERS = {"parameters", read_number_or_null, .item_size = sizeof(double)};
    double *all = RESERVE(in.arena, double, system->spec.parameter_count),
           *design = RESERVE(in.arena, double, system->spec.design_count);
    row_fill(all, system->spec.parameter_count, NAN);
    if (!read_by_name(in, &PARAMETERS, NAMES(system->spec.parameters, system->spec.parameter_count),
                      "parameter", all))
        return false;
    for (int i = 0; i < system->spec.design_count; i++)
        design[i] = all[system_design_setting(system, i)];
    *values = design;
    return true;
}

void write_design(Text *out, const System *system, const double *values) {
    if (system->spec.design_count == 0)
        return;
    json_begin_object(out, "parameters");
    for (int i = 0; i < system->spec.design_count; i++)
        if (!isnan(values[i]))
            json_number(out, system->spec.design[i].name, values[i]);
    json_end_object(out);
}

void warn_of_guesses(Arena *arena, const Scenario *scenario, const char *user, Warnings *warnings) {
    const System *system = scenario->system;
    for (int i = 0; i < system->spec.design_count; i++) {
        const Signal setting = scenario->settings[system_design_setting(system, i)];
        if (setting.guessed)
            *PUSH(arena, *warnings) =
                arena_printf(arena,
                             "only a plan chooses the design parameter '%s', so %s takes its guess, %.10g; "
                             "a number fixes it",
                             system->spec.design[i].name, user, *setting.values);
    }
}

void write_guesses(Text *out, const Scenario *scenario, const char *user) {
    Warnings warnings = {0};
    warn_of_guesses(out->arena, scenario, user, &warnings);
    write_warnings(out, warnings);
}

void warn_of_model_guesses(Arena *arena, const System *system, const Model *model, const char *user,
                           Warnings *warnings) {
    Scenario scenario;
    if (system->spec.design_count > 0 && scenario_init(arena, system, model, &scenario, &(Error){0}))
        warn_of_guesses(arena, &scenario, user, warnings);
}
