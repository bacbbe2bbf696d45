#include "api/system.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "api/design.h"
#include "api/table.h"
#include "base/capacity.h"
#include "bounds.h"
#include "compile/compile.h"

typedef struct {
    const char *text;
    double penalty;
} ConstraintDocument;

typedef struct {
    const char *text;
    double wraps;
    bool learned;
} OutputDocument;

typedef struct {
    const char *name;
    OutputDocument value;
} NamedOutput;

typedef struct {
    SystemSpec spec;
    NamedOutput *outputs;
    ParameterDocument *parameters;
    ConstraintDocument *constraints, *terminal_constraints;
    const char *description;
    int time;
} SystemDocument;

enum { TIME_CONTINUOUS, TIME_DISCRETE };
static const char *const TIME_NAMES[] = {"continuous", "discrete"};

static bool read_guess(Reading in, void *value) {
    double *guess = value;
    if (cJSON_IsNumber(in.json)) {
        guess[0] = guess[1] = in.json->valuedouble;
        return true;
    }
    const cJSON *start = in.json->child;
    if (!cJSON_IsArray(in.json) || cJSON_GetArraySize(in.json) != 2 || !cJSON_IsNumber(start) ||
        !cJSON_IsNumber(start->next))
        return error_set(in.error, ERROR_INVALID, "a guess is a number, or two as [start, end]");
    guess[0] = start->valuedouble;
    guess[1] = start->next->valuedouble;
    return true;
}

#define VARIABLE_FIELDS                                                                                 \
    {"name", read_text, AT(Variable, name), .required = true}, {"min", read_number, AT(Variable, min)}, \
        {"max", read_number, AT(Variable, max)}, {                                                      \
        "guess", read_guess, AT(Variable, guess)                                                        \
    }

static bool read_variable(Reading in, Fields fields, Variable *variable) {
    *variable = variable_named(NULL);
    return read_fields(in, fields, variable);
}

static bool read_state(Reading in, void *value) {
    static const Field STATE[] = {
        VARIABLE_FIELDS,
        {"initial", read_start, .offset = 0},
        {"hidden", read_bool, AT(Variable, hidden)},
        {"periodic", read_bool, AT(Variable, periodic)},
        {"wraps", read_positive, AT(Variable, wraps)},
        {"final", read_number, AT(Variable, final)},
        {"penalty", read_positive, AT(Variable, penalty)},
        {"final_penalty", read_positive, AT(Variable, final_penalty)},
    };
    return read_variable(in, FIELDS(STATE), value);
}

static bool read_control(Reading in, void *value) {
    static const Field CONTROL[] = {
        VARIABLE_FIELDS,
        {"max_rate", read_positive, AT(Variable, max_rate)},
        {"move_penalty", read_positive, AT(Variable, move_penalty)},
        {"values", read_number, ARRAY_AT(Variable, values, value_count, MAX_CONTROL_VALUES)},
        {"min_dwell", read_number, AT(Variable, min_dwell)},
    };
    const Variable *control = value;
    return read_variable(in, FIELDS(CONTROL), value) &&
           (control->value_count > 0 || !cJSON_GetObjectItemCaseSensitive(in.json, "values") ||
            error_invalid(in.error, "values", "the list of values is empty"));
}

static bool read_algebraic(Reading in, void *value) {
    static const Field ALGEBRAIC[] = {
        {"name", read_text, AT(Variable, name), .required = true},
        {"min", read_number, AT(Variable, min)},
        {"max", read_number, AT(Variable, max)},
        {"guess", read_number, AT(Variable, guess[0])},
        {"wraps", read_positive, AT(Variable, wraps)},
        {"penalty", read_positive, AT(Variable, penalty)},
    };
    return read_variable(in, FIELDS(ALGEBRAIC), value);
}

static bool read_constraint(Reading in, void *value) {
    static const Field SOFT[] = {
        {"constraint", read_text, AT(ConstraintDocument, text), .required = true},
        {"penalty", read_positive, AT(ConstraintDocument, penalty)},
    };
    ConstraintDocument *constraint = value;
    if (cJSON_IsObject(in.json))
        return read_fields(in, FIELDS(SOFT), constraint);
    constraint->text = in.json->valuestring;
    return cJSON_IsString(in.json) ||
           reading_expected(in, "a string, or an object with constraint and penalty");
}

static void split_constraints(Arena *arena, const ConstraintDocument *constraints, int count,
                              const char ***texts, double **penalties) {
    *texts = NEW(arena, const char *, count);
    *penalties = NEW(arena, double, count);
    for (int i = 0; i < count; i++) {
        (*texts)[i] = constraints[i].text;
        (*penalties)[i] = constraints[i].penalty;
    }
}

/* A constant may go without quotes. */
static bool read_expression(Reading in, void *value) {
    if (!cJSON_IsNumber(in.json))
        return read_text(in, value);
    *(const char **)value = arena_printf(in.arena, "%.17g", in.json->valuedouble);
    return true;
}

static bool read_output(Reading in, void *value) {
    static const Field OUTPUT[] = {
        {"expression", read_expression, AT(OutputDocument, text)},
        {"learned", read_bool, AT(OutputDocument, learned)},
        {"wraps", read_positive, AT(OutputDocument, wraps)},
    };
    OutputDocument *output = value;
    if (!cJSON_IsObject(in.json))
        return read_expression(in, &output->text);
    return read_fields(in, FIELDS(OUTPUT), output) &&
           (output->learned == !output->text ||
            error_invalid(in.error, "expression",
                          "an output has either an expression, or \"learned\": true"));
}

static void take_outputs(Arena *arena, const NamedOutput *outputs, SystemSpec *spec) {
    spec->outputs = NEW(arena, NamedText, spec->output_count);
    spec->output_wraps = NEW(arena, double, spec->output_count);
    for (int i = 0; i < spec->output_count; i++) {
        spec->outputs[i] = (NamedText){outputs[i].name, outputs[i].value.text};
        spec->output_wraps[i] = outputs[i].value.wraps;
    }
}

bool read_horizon(Reading in, void *value) {
    static const Field FREE_HORIZON[] = {
        {"min", read_number, AT(Horizon, min)},
        {"max", read_number, AT(Horizon, max)},
        {"guess", read_number, AT(Horizon, guess)},
    };
    Horizon *horizon = value;
    *horizon = (Horizon){.min = 0, .max = INFINITY, .guess = NAN};
    if (cJSON_IsObject(in.json))
        return read_fields(in, FIELDS(FREE_HORIZON), horizon);
    horizon->min = horizon->max = horizon->guess = in.json->valuedouble;
    return cJSON_IsNumber(in.json) || reading_expected(in, "a number, or an object with min, max and guess");
}

typedef struct {
    PhaseSpec spec;
    ConstraintDocument *constraints, *terminal_constraints;
} PhaseDocument;

/* A null lifts a bound, and a side that is absent stays as it is. */
static bool read_phase_range(Reading in, void *value) {
    static const Field SIDES[] = {{"min", read_number, AT(Interval, min)},
                                  {"max", read_number, AT(Interval, max)}};
    const bool lifted = cJSON_IsNull(in.json);
    *(Interval *)value =
        (Interval){lifted || cJSON_IsNull(cJSON_GetObjectItemCaseSensitive(in.json, "min")) ? -INFINITY : NAN,
                   lifted || cJSON_IsNull(cJSON_GetObjectItemCaseSensitive(in.json, "max")) ? INFINITY : NAN};
    return lifted || read_fields(in, FIELDS(SIDES), value);
}

#define PHASE_MAP(member, count, most) MAP_AT(PhaseDocument, spec.member, spec.count, most)

static bool read_phase(Reading in, void *value) {
    static const Field PHASE[] = {
        {"name", read_text, AT(PhaseDocument, spec.name), .max = MAX_NAME_LENGTH, .required = true},
        {"duration", read_horizon, AT(PhaseDocument, spec.duration), .required = true},
        {"steps", read_int, AT(PhaseDocument, spec.steps), .min = 1, .max = MAX_STEPS},
        {"parameters", read_number, PHASE_MAP(parameters, parameter_count, MAX_PARAMETERS)},
        {"dynamics", read_expression, PHASE_MAP(dynamics, dynamics_count, MAX_STATES)},
        {"bounds", read_phase_range, PHASE_MAP(bounds, bound_count, MAX_STATES + MAX_CONTROLS)},
        {"running_cost", read_expression, AT(PhaseDocument, spec.running_cost)},
        {"constraints", read_constraint,
         ARRAY_AT(PhaseDocument, constraints, spec.constraint_count, MAX_CONSTRAINTS)},
        {"terminal_constraints", read_constraint,
         ARRAY_AT(PhaseDocument, terminal_constraints, spec.terminal_constraint_count, MAX_CONSTRAINTS)},
        {"jump", read_expression, PHASE_MAP(jump, jump_count, MAX_STATES)},
    };
    PhaseDocument document = {0};
    if (!read_fields(in, FIELDS(PHASE), &document))
        return false;
    PhaseSpec *spec = memcpy(value, &document.spec, sizeof *spec);
    split_constraints(in.arena, document.constraints, spec->constraint_count, &spec->constraints,
                      &spec->penalties);
    split_constraints(in.arena, document.terminal_constraints, spec->terminal_constraint_count,
                      &spec->terminal_constraints, &spec->terminal_penalties);
    return true;
}

static bool read_unknown_function(Reading in, void *value) {
    static const Field FUNCTION[] = {
        {"arguments", read_int, .offset = 0, .min = 1, .max = MAX_FUNCTION_ARGUMENTS, .required = true}};
    return read_fields(in, FIELDS(FUNCTION), value);
}

#define SPEC_ARRAY(member, count, most) ARRAY_AT(SystemDocument, spec.member, spec.count, most)
#define SPEC_MAP(member, count, most) MAP_AT(SystemDocument, spec.member, spec.count, most)

static const Field SYSTEM[] = {
    {"name", read_text, AT(SystemDocument, spec.name), .max = MAX_NAME_LENGTH},
    {"description", read_text, AT(SystemDocument, description), .max = MAX_DESCRIPTION_BYTES},
    {"time", read_choice, AT(SystemDocument, time), CHOICES(TIME_NAMES)},
    {"states", read_state, SPEC_ARRAY(states, state_count, MAX_STATES), .required = true},
    {"controls", read_control, SPEC_ARRAY(controls, control_count, MAX_CONTROLS)},
    {"parameters", read_parameter, MAP_AT(SystemDocument, parameters, spec.parameter_count, MAX_PARAMETERS)},
    {"inputs", read_number, SPEC_MAP(inputs, input_count, MAX_PARAMETERS)},
    {"tables", read_lookup_table, SPEC_MAP(tables, table_count, MAX_TABLES)},
    {"functions", read_unknown_function, SPEC_MAP(functions, function_count, MAX_FUNCTIONS)},
    {"definitions", read_expression, SPEC_MAP(definitions, definition_count, MAX_DEFINITIONS)},
    {"dynamics", read_expression, SPEC_MAP(dynamics, dynamics_count, MAX_STATES)},
    {"algebraic", read_algebraic, SPEC_ARRAY(algebraic, algebraic_count, MAX_ALGEBRAIC)},
    {"equations", read_text, SPEC_ARRAY(equations, equation_count, MAX_ALGEBRAIC)},
    {"outputs", read_output, MAP_AT(SystemDocument, outputs, spec.output_count, MAX_OUTPUTS)},
    {"running_cost", read_expression, AT(SystemDocument, spec.running_cost)},
    {"terminal_cost", read_expression, AT(SystemDocument, spec.terminal_cost)},
    {"constraints", read_constraint,
     ARRAY_AT(SystemDocument, constraints, spec.constraint_count, MAX_CONSTRAINTS)},
    {"terminal_constraints", read_constraint,
     ARRAY_AT(SystemDocument, terminal_constraints, spec.terminal_constraint_count, MAX_CONSTRAINTS)},
    {"horizon", read_horizon, AT(SystemDocument, spec.horizon)},
    {"phases", read_phase, SPEC_ARRAY(phases, phase_count, MAX_PHASES)},
    {.name = "id"},
};

bool read_system(Reading in, void *value) {
    SystemDocument document = {.spec.horizon = {NAN, NAN, NAN}};
    if (!read_fields(in, FIELDS(SYSTEM), &document))
        return false;
    SystemSpec *spec = &document.spec;
    spec->discrete = document.time == TIME_DISCRETE;
    take_parameters(in.arena, document.parameters, spec);
    take_outputs(in.arena, document.outputs, spec);
    split_constraints(in.arena, document.constraints, spec->constraint_count, &spec->constraints,
                      &spec->penalties);
    split_constraints(in.arena, document.terminal_constraints, spec->terminal_constraint_count,
                      &spec->terminal_constraints, &spec->terminal_penalties);
    return (*(const System **)value = system_compile(in.arena, spec, in.error)) != NULL;
}

static bool fits_in_url(const char *name) {
    bool fits = isalnum((unsigned char)*name);
    for (; fits && *name; name++)
        fits = isalnum((unsigned char)*name) || strchr("_-.", *name);
    return fits;
}

bool system_prepare(Reading in, const char *name, NewDocument *document) {
    static const char *const SUMMARISED[] = {"name", "description"};
    const System *system;
    if (!read_system(in, &system))
        return false;
    const char *own = system->spec.name;
    if (!own || !fits_in_url(own))
        return error_invalid(in.error, "name",
                             "a stored system needs a name that starts with a letter or digit, and has only "
                             "those, '_', '-' and '.'");
    if (name && strcmp(name, own) != 0)
        return error_invalid(in.error, "name",
                             "the system is named '%s' but the URL says '%.64s'; make them agree", own, name);
    *document =
        new_document(in.arena, DOCUMENT_SYSTEM, own, in.json, NAMES(SUMMARISED, COUNT_OF(SUMMARISED)));
    return true;
}
