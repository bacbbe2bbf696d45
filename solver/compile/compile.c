#include "compile/compile.h"

#include "base/capacity.h"
#include "compile/reader.h"
#include "compile/relations.h"
#include "model/algebraic.h"
#include "model/phases.h"
#include "network/network_weights.h"

/* What of a model is compiled into a system. */
typedef struct {
    const Network *network;
    const LearnedFunction *functions;
    int function_count;
    int weight_count; /* of further settings */
} LearnedParts;

static bool parse_dynamics(Reader *reader) {
    System *system = reader->system;
    const SystemSpec *spec = &system->spec;
    if (spec->dynamics_count == 0)
        return true;
    system->dynamics = NEW(reader->arena, Node, spec->state_count);
    for (int i = 0; i < spec->dynamics_count; i++) {
        const NamedText equation = spec->dynamics[i];
        const int state = names_require(system_states(system), equation.name, "state", reader->error);
        if (state < 0 || (system->dynamics[state] =
                              parse_expression(&reader->scope, equation.text, reader->error)) == NO_NODE)
            return error_in_field(reader->error, equation.name);
    }
    for (int i = 0; i < spec->state_count; i++)
        if (names_find(NAMES(spec->dynamics, spec->dynamics_count), spec->states[i].name) < 0)
            return error_set(reader->error, ERROR_INVALID,
                             "the dynamics have no equation for '%s'; write \"0\" if it stays constant",
                             spec->states[i].name);
    return true;
}

static bool parse_outputs(Reader *reader) {
    System *system = reader->system;
    system->outputs = NEW(reader->arena, Node, system->spec.output_count);
    for (int i = 0; i < system->spec.output_count; i++) {
        const NamedText output = system->spec.outputs[i];
        const Symbol *twin = reader_symbol(reader, output.name);
        if (twin->field != OUTPUTS &&
            (twin->field != DEFINITIONS || !output.text)) /* a data set's column could mean either */
            return error_invalid(reader->error, output.name,
                                 "the name '%s' is taken; choose another for the output", output.name);
        system->outputs[i] = twin->field == OUTPUTS
                                 ? twin->node
                                 : parse_expression(&reader->scope, output.text, reader->error);
        if (system->outputs[i] == NO_NODE || !reader_check_name(output.name, reader->error))
            return error_in_field(reader->error, output.name);
    }
    return true;
}

static bool parse_cost(Reader *reader, const char *text, bool terminal, Node *cost) {
    reader->ends.terminal = terminal;
    *cost = text ? parse_expression(&reader->scope, text, reader->error) : NODE_ZERO;
    return *cost != NO_NODE;
}

static bool parse_constraints(void *context, const char **texts, const double *penalties, int *count,
                              bool terminal, Constraint **parsed) {
    Reader *reader = context;
    reader->ends.terminal = terminal;
    const bool read = relations_parse(reader->system, &reader->scope, texts, penalties, count, terminal,
                                      parsed, reader->error);
    reader->ends.terminal = false;
    return read;
}

/* The system has compiled without its network, so any control at its end comes through a learned output. That
 * keeps its last value, as it does in a result. */
static bool note_controls_at_end(Arena *arena, System *system, Error *error) {
    SystemSpec *spec = &system->spec;
    spec->controls = COPY(arena, Variable, spec->controls, spec->control_count);
    for (int i = 0; i < spec->control_count; i++) {
        Variable *control = &spec->controls[i];
        const bool *depends =
            system_dependents(arena, system, system->first_control + i, system->first_control + i + 1);
        control->read_at_end = depends[system->terminal_cost];
        for (int k = 0; k < spec->terminal_constraint_count; k++)
            control->read_at_end |= depends[system->terminal_constraints[k].value];
        if (control->read_at_end && (control->value_count > 0 || spec->phase_count > 0))
            return error_invalid(error,
                                 depends[system->terminal_cost] ? "terminal_cost" : "terminal_constraints",
                                 "'%s' acts directly on a learned output, which a system with %s then cannot "
                                 "use at the final time",
                                 control->name, spec->phase_count > 0 ? "phases" : "values for it");
    }
    return true;
}

static bool check_end(Arena *arena, System *system, Error *error) {
    if (system_has_learned_outputs(system))
        return note_controls_at_end(arena, system, error);
    return !system_controlled(arena, system)[system->terminal_cost] ||
           error_invalid(error, "terminal_cost",
                         "there is no control at the final time: use states, parameters and t here");
}

/* The equations are read into a graph of their own, where the algebraic variables are inputs. */
static bool solve_equations(Arena *arena, System *system, Node *solutions, Error *error) {
    const SystemSpec *spec = &system->spec;
    Reader reader = {.arena = arena, .system = system, .error = error};
    if (!reader_open(&reader, graph_create(arena)))
        return false;
    Node *residuals = NEW(arena, Node, spec->equation_count);
    for (int i = 0; i < spec->equation_count; i++) {
        Relation relation = RELATION_EQUAL;
        residuals[i] = parse_relation(&reader.scope, spec->equations[i], &relation, error);
        if (residuals[i] != NO_NODE && relation != RELATION_EQUAL)
            error_set(error, ERROR_INVALID,
                      "an equation has '==' between its sides; put an inequality among the constraints");
        if (residuals[i] == NO_NODE || relation != RELATION_EQUAL) {
            error_in_item(error, i);
            return error_in_field(error, "equations");
        }
    }
    return algebraic_solve(arena, system, reader.scope.graph, residuals, solutions, error) ||
           error_in_field(error, "equations");
}

/* The system has its spec, settings and symbol numbers; this fills in the rest. */
static bool parse_system(Arena *arena, System *system, Error *error) {
    SystemSpec *spec = &system->spec;
    system->graph = graph_create(arena);
    system->states = NEW(arena, Node, system->first_setting);
    system->controls = system->states + system->first_control;
    for (int i = 0; i < system->first_setting; i++)
        system->states[i] = graph_input(system->graph, i);
    Node *algebraic = NEW(arena, Node, spec->algebraic_count);
    if (spec->algebraic_count > 0 && !solve_equations(arena, system, algebraic, error))
        return false;
    Reader reader = {.arena = arena, .system = system, .error = error, .algebraic = algebraic};
    const bool parsed =
        reader_open(&reader, system->graph) &&
        (parse_dynamics(&reader) || error_in_field(error, "dynamics")) &&
        (parse_outputs(&reader) || error_in_field(error, "outputs")) &&
        (parse_cost(&reader, spec->running_cost, false, &system->running_cost) ||
         error_in_field(error, "running_cost")) &&
        (parse_cost(&reader, spec->terminal_cost, true, &system->terminal_cost) ||
         error_in_field(error, "terminal_cost")) &&
        (parse_constraints(&reader, spec->constraints, spec->penalties, &spec->constraint_count, false,
                           &system->constraints) ||
         error_in_field(error, "constraints")) &&
        (parse_constraints(&reader, spec->terminal_constraints, spec->terminal_penalties,
                           &spec->terminal_constraint_count, true, &system->terminal_constraints) ||
         error_in_field(error, "terminal_constraints")) &&
        check_end(arena, system, error) && ends_compile(arena, system, &reader.scope, error) &&
        phases_parse(arena, system, &reader.scope, parse_constraints, error);
    if (!parsed)
        return false;
    algebraic_publish(arena, system, algebraic);
    calls_publish(&reader.calls, &reader.scope);
    return true;
}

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
    if (spec->design_count > MAX_DESIGN_PARAMETERS)
        return error_invalid(error, "parameters", "there are %d design parameters, and the limit is %d",
                             spec->design_count, MAX_DESIGN_PARAMETERS);
    return check_count(spec->algebraic_count, MAX_ALGEBRAIC, "algebraic", error) &&
           check_count(spec->state_count, MAX_STATES, "states", error) &&
           check_count(spec->control_count, MAX_CONTROLS, "controls", error) &&
           check_count(spec->parameter_count, MAX_PARAMETERS, "parameters", error) &&
           check_count(spec->input_count, MAX_PARAMETERS - spec->parameter_count, "inputs", error) &&
           check_count(spec->definition_count, MAX_DEFINITIONS, "definitions", error) &&
           check_count(spec->function_count, MAX_FUNCTIONS, "functions", error) &&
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

static void name_weights(Arena *arena, const System *system) {
    NamedValue *next = system->settings + system->first_weight;
    if (system->network && system->weight_count > 0) {
        double *weights = RESERVE(arena, double, system->weight_count);
        network_get_weights(system->network, weights);
        for (int i = 0; i < system->weight_count; i++)
            *next++ = (NamedValue){"a weight", weights[i]};
    }
    for (const LearnedFunction *own = system->functions; own < system->functions + system->function_count;
         own++) {
        const double *numbers = own->variable ? learned_numbers(arena, own) : NULL;
        for (int i = 0; numbers && i < learned_number_count(own); i++)
            *next++ = (NamedValue){learned_number_name(arena, own, i), numbers[i]};
    }
}

static System *create_system(Arena *arena, const SystemSpec *spec, LearnedParts learned, Delays delays) {
    const int weight_count = learned.weight_count;
    System *system = NEW(arena, System, 1);
    system->spec = *spec;
    system->written = spec;
    system->network = learned.network;
    system->functions = learned.functions;
    system->function_count = learned.function_count;
    system->delays = delays;
    system->setting_count = spec->parameter_count + spec->input_count + delays.setting_count + weight_count;
    system->weight_count = weight_count;
    system->first_weight = system->setting_count - weight_count;
    system->settings = NEW(arena, NamedValue, system->setting_count);
    for (int i = 0; i < spec->parameter_count + spec->input_count; i++)
        system->settings[i] =
            i < spec->parameter_count ? spec->parameters[i] : spec->inputs[i - spec->parameter_count];
    for (const Delay *delay = delays.items; delay < delays.items + delays.count; delay++) {
        system->settings[delay->value].name = delay->name;
        if (delay->control != NOT_DELAYED)
            system->settings[delay->lag] = (NamedValue){delay->name, LAG_KNOWN};
    }
    name_weights(arena, system);
    system->first_control = spec->state_count;
    system->first_setting = system->first_control + spec->control_count;
    system->time_symbol = system->first_setting + system->setting_count;
    system->symbol_count = system->time_symbol + 1;
    return system;
}

/* The spec is checked, and lasts. */
static System *compile(Arena *arena, const SystemSpec *spec, LearnedParts learned, Error *error) {
    System *system = create_system(arena, spec, learned, (Delays){0});
    if (!parse_system(arena, system, error))
        return NULL;
    if (system->delays.count == 0)
        return system;
    if (spec->phase_count > 0) {
        error_invalid(error, "phases", "a system with phases cannot have a dead time, such as %s",
                      system->delays.items[0].name);
        return NULL;
    }
    system = create_system(arena, spec, learned, system->delays);
    return parse_system(arena, system, error) ? system : NULL;
}

System *system_compile(Arena *arena, const SystemSpec *written, Error *error) {
    SystemSpec *spec = COPY(arena, SystemSpec, written, 1);
    if (!check_counts(spec, error) || !system_settle_values(arena, spec, error) ||
        !check_bounds(spec->states, spec->state_count, "states", error) ||
        !check_bounds(spec->controls, spec->control_count, "controls", error) ||
        !check_bounds(spec->algebraic, spec->algebraic_count, "algebraic", error))
        return NULL;
    const bool has_horizon = !isnan(spec->horizon.min) || !isnan(spec->horizon.max);
    if (has_horizon && !system_check_horizon(spec, spec->horizon, error)) {
        error_in_field(error, "horizon");
        return NULL;
    }
    return compile(arena, spec, (LearnedParts){0}, error);
}

const System *system_with_network(Arena *arena, const System *system, const Network *network, Error *error) {
    if (network && network->output_count == 0 && !network->dead_times)
        network = NULL;
    return network || system->network || system->function_count > 0
               ? compile(arena, system->written, (LearnedParts){.network = network}, error)
               : system;
}

static const System *with_functions(Arena *arena, const System *system, const Model *model, bool all_variable,
                                    Error *error) {
    LearnedFunction *functions = COPY(arena, LearnedFunction, model->functions, model->function_count);
    long numbers = 0;
    for (LearnedFunction *own = functions; own < functions + model->function_count; own++) {
        own->variable |= all_variable;
        for (int i = 0; i < model->parameter_count; i++)
            own->variable |= learned_number_named(own, model->parameters[i].name) >= 0;
        numbers += own->variable ? learned_number_count(own) : 0;
    }
    if (numbers <= MAX_PARAMETERS)
        return compile(arena, system->written,
                       (LearnedParts){NULL, functions, model->function_count, (int)numbers}, error);
    error_invalid(error, "functions",
                  "at most %d numbers of functions and tables can be fitted, differentiated or drawn, and "
                  "these have %ld",
                  MAX_PARAMETERS, numbers);
    return NULL;
}

const System *system_with_model(Arena *arena, const System *system, const Model *model, Error *error) {
    return model && model->function_count > 0
               ? with_functions(arena, system, model, false, error)
               : system_with_network(arena, system, model_network(model), error);
}

const System *system_with_variable_weights(Arena *arena, const System *system, const Model *model,
                                           Error *error) {
    if (model && model->function_count > 0)
        return with_functions(arena, system, model, true, error);
    const Network *network = model_network(model);
    if (!network || network->output_count == 0)
        return system_with_network(arena, system, network, error);
    if (network_weight_count(network) <= MAX_PARAMETERS)
        return compile(arena, system->written,
                       (LearnedParts){network, .weight_count = network_weight_count(network)}, error);
    error_invalid(error, "outputs",
                  "a plan has derivatives in at most %d weights of a network with outputs, and this has %d",
                  MAX_PARAMETERS, network_weight_count(network));
    return NULL;
}
