#include "model/compile.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/capacity.h"
#include "model/algebraic.h"
#include "model/ends.h"
#include "model/phases.h"
#include "model/relations.h"
#include "network/network_graph.h"
#include "network/network_weights.h"
#include "parse/parse.h"
#include "table/call.h"

typedef struct {
    const char *name;
    const char *field; /* where it was declared; NULL if it is built in */
    int index;         /* in that field */
    Node node;         /* NO_NODE for a definition or an output that is not parsed yet */
    bool waiting;      /* a definition whose parsing waits for others */
} Symbol;

typedef struct {
    Arena *arena;
    System *system;
    Error *error;
    Scope scope;
    DelayScope delays;
    EndScope ends;
    const Node *algebraic; /* what those variables stand for; NULL while they are inputs after the symbols */
    LIST(Symbol) symbols;  /* by name, once all are declared */
    LIST(Symbol *) unparsed; /* a stack of definitions */
    const Symbol *circular;
    Node *learned; /* per output of the system's network */
} Reader;

static const char STATES[] = "states", CONTROLS[] = "controls", ALGEBRAIC[] = "algebraic",
                  DEFINITIONS[] = "definitions", OUTPUTS[] = "outputs";

static bool error_at_symbol(Error *error, const Symbol *symbol) {
    if (symbol->field == STATES || symbol->field == CONTROLS || symbol->field == ALGEBRAIC) {
        error_in_field(error, "name");
        error_in_item(error, symbol->index);
    } else {
        error_in_field(error, symbol->name);
    }
    return error_in_field(error, symbol->field);
}

static bool check_name(const char *name, Error *error) {
    return parse_is_name(name) ||
           error_set(
               error, ERROR_INVALID,
               "'%.64s' is not a name: use up to %d letters, digits and underscores, and no digit first",
               name, MAX_NAME_LENGTH);
}

/* `first` is the graph input of the first name; definitions have none. */
static bool declare(Reader *reader, Names names, const char *field, int first) {
    for (int i = 0; i < names.count; i++) {
        Symbol *symbol = PUSH(reader->arena, reader->symbols);
        const Node node = field == DEFINITIONS ? NO_NODE
                          : field == ALGEBRAIC && reader->algebraic
                              ? reader->algebraic[i]
                              : graph_input(reader->scope.graph, first + i);
        *symbol = (Symbol){names_at(names, i), field, i, node, false};
        if (!check_name(symbol->name, reader->error))
            return error_at_symbol(reader->error, symbol);
    }
    return true;
}

static int compare_symbols(const void *a, const void *b) {
    return strcmp(((const Symbol *)a)->name, ((const Symbol *)b)->name);
}

static bool refuse_twins(const Symbol *a, const Symbol *b, Error *error) {
    if (!a->field || !b->field)
        error_set(error, ERROR_INVALID, "'%s' is built in (t is the time); choose another name", a->name);
    else
        error_set(error, ERROR_INVALID, "'%s' is declared twice, in %s and in %s", a->name, a->field,
                  b->field);
    return error_at_symbol(error, b->field ? b : a);
}

static void declare_delay(Reader *reader) {
    System *system = reader->system;
    const SystemSpec *spec = &system->spec;
    reader->delays = (DelayScope){reader->arena,
                                  &system->delays,
                                  system_controls(system),
                                  NAMES(spec->parameters, spec->parameter_count),
                                  NAMES(spec->inputs, spec->input_count),
                                  system->first_control,
                                  system->time_symbol};
    *PUSH(reader->arena, reader->scope.functions) = delay_function(&reader->delays);
}

static bool declare_tables(Reader *reader) {
    const SystemSpec *spec = &reader->system->spec;
    for (int i = 0; i < spec->table_count; i++) {
        const NamedTable table = spec->tables[i];
        const bool taken =
            parse_is_built_in(table.name) ||
            names_find(NAMES(reader->scope.functions.items, reader->scope.functions.count), table.name) >= 0;
        if (taken)
            error_set(reader->error, ERROR_INVALID, "'%s' is a function already; choose another name",
                      table.name);
        if (taken || !check_name(table.name, reader->error)) {
            error_in_field(reader->error, table.name);
            return error_in_field(reader->error, "tables");
        }
        *PUSH(reader->arena, reader->scope.functions) =
            table_function(reader->arena, table.name, table.table);
    }
    return true;
}

/* An output may have the name of a definition, which is then what the name means. */
static void declare_outputs(Reader *reader) {
    const SystemSpec *spec = &reader->system->spec;
    const Names declared = NAMES(reader->symbols.items, reader->symbols.count);
    for (int i = 0; i < spec->output_count; i++)
        if (names_find(declared, spec->outputs[i].name) < 0)
            *PUSH(reader->arena, reader->symbols) =
                (Symbol){spec->outputs[i].name, OUTPUTS, i, NO_NODE, false};
}

static bool declare_all(Reader *reader) {
    const System *system = reader->system;
    const SystemSpec *spec = &system->spec;
    const Node time = graph_input(reader->scope.graph, system->time_symbol),
               pi = graph_constant(reader->scope.graph, M_PI);
    *PUSH(reader->arena, reader->symbols) = (Symbol){.name = "t", .node = time};
    *PUSH(reader->arena, reader->symbols) = (Symbol){.name = "pi", .node = pi};
    if (!declare(reader, system_states(system), STATES, 0) ||
        !declare(reader, system_controls(system), CONTROLS, system->first_control) ||
        !declare(reader, NAMES(spec->parameters, spec->parameter_count), "parameters",
                 system->first_setting) ||
        !declare(reader, NAMES(spec->inputs, spec->input_count), "inputs",
                 system->first_setting + spec->parameter_count) ||
        !declare(reader, NAMES(spec->algebraic, spec->algebraic_count), ALGEBRAIC, system->symbol_count) ||
        !declare(reader, NAMES(spec->definitions, spec->definition_count), DEFINITIONS, 0))
        return false;
    declare_outputs(reader);

    Symbol *symbols = reader->symbols.items;
    qsort(symbols, (size_t)reader->symbols.count, sizeof *symbols, compare_symbols);
    for (int i = 1; i < reader->symbols.count; i++)
        if (compare_symbols(&symbols[i - 1], &symbols[i]) == 0)
            return refuse_twins(&symbols[i - 1], &symbols[i], reader->error);
    reader->scope.known = NAMES(symbols, reader->symbols.count);
    declare_delay(reader);
    reader->ends.system = reader->system;
    *PUSH(reader->arena, reader->scope.functions) = ends_initial_function(&reader->ends);
    return declare_tables(reader);
}

static Symbol *find_symbol(const Reader *reader, const char *name) {
    return bsearch(&(Symbol){.name = name}, reader->symbols.items, (size_t)reader->symbols.count,
                   sizeof(Symbol), compare_symbols);
}

/* A definition that is not parsed yet is noted, and 0 stands in for it until the second try. */
static Node lookup(void *context, const char *name) {
    Reader *reader = context;
    Symbol *symbol = find_symbol(reader, name);
    if (!symbol || symbol->node != NO_NODE)
        return symbol ? symbol->node : NO_NODE;
    if (symbol->waiting)
        reader->circular = symbol;
    *PUSH(reader->arena, reader->unparsed) = symbol;
    return NODE_ZERO;
}

/* Each of the network's inputs as it sees them. False if the system lacks one: model_check() says which. */
static bool feed_network(Reader *reader, Node *inputs) {
    const Network *network = reader->system->network;
    const Function delay = delay_function(&reader->delays);
    Graph *graph = reader->scope.graph;
    for (int i = 0; i < network_width(network); i++) {
        const Symbol *symbol = find_symbol(reader, network_input_name(network, i));
        const int setting = names_find(system_settings(reader->system), network_input_name(network, i));
        inputs[i] = symbol         ? symbol->node
                    : setting >= 0 ? graph_input(graph, reader->system->first_setting + setting)
                                   : NO_NODE;
        if (inputs[i] != NO_NODE && network_dead_time(network, i) > 0)
            inputs[i] = delay.build(&delay, graph,
                                    (Node[]){inputs[i], graph_constant(graph, network_dead_time(network, i))},
                                    &(Error){0});
        if (inputs[i] == NO_NODE)
            return false;
    }
    return true;
}

static void expand_network(Reader *reader) {
    const Network *network = reader->system->network;
    if (!network)
        return;
    Node *inputs = NEW(reader->arena, Node, network_width(network));
    if (!feed_network(reader, inputs) || !(network->linear || network->layers))
        return;
    const System *system = reader->system;
    Node *weights = system->weight_count ? NEW(reader->arena, Node, system->weight_count) : NULL;
    for (int i = 0; i < system->weight_count; i++)
        weights[i] = graph_input(reader->scope.graph, system->time_symbol - system->weight_count + i);
    reader->learned = NEW(reader->arena, Node, network->output_count);
    network_expand(network, reader->scope.graph, inputs, weights, network->state_count, network->output_count,
                   reader->learned);
}

/* Until a network supplies it, it is undefined, but not constant. */
static Node learned_output(const Reader *reader, const char *name) {
    const Network *network = reader->system->network;
    Graph *graph = reader->scope.graph;
    const int index = reader->learned ? names_find(NAMES(network->outputs, network->output_count), name) : -1;
    return index >= 0 ? reader->learned[index] : graph_scale(graph, NAN, graph_input(graph, 0));
}

/* Depth first, on a stack of our own, since definitions may come in any order and form long chains. */
static bool parse_definitions(Reader *reader) {
    const SystemSpec *spec = &reader->system->spec;
    expand_network(reader);
    for (int i = spec->output_count - 1; i >= 0; i--)
        *PUSH(reader->arena, reader->unparsed) = find_symbol(reader, spec->outputs[i].name);
    for (int i = spec->definition_count - 1; i >= 0; i--)
        *PUSH(reader->arena, reader->unparsed) = find_symbol(reader, spec->definitions[i].name);
    while (reader->unparsed.count > 0) {
        const int depth = reader->unparsed.count;
        Symbol *symbol = reader->unparsed.items[depth - 1];
        if (symbol->node != NO_NODE) {
            reader->unparsed.count--;
            continue;
        }
        symbol->waiting = true;
        const Delays delays = reader->system->delays;
        const NamedText *texts = symbol->field == OUTPUTS ? spec->outputs : spec->definitions;
        const char *text = texts[symbol->index].text;
        const Node node = text ? parse_expression(&reader->scope, text, reader->error)
                               : learned_output(reader, symbol->name);
        if (reader->circular)
            error_set(reader->error, ERROR_INVALID, "the %s go in a circle: '%s' uses '%s', which needs it",
                      symbol->field, symbol->name, reader->circular->name);
        if (reader->circular || (node == NO_NODE && reader->unparsed.count == depth))
            return error_at_symbol(reader->error, symbol);
        if (reader->unparsed.count == depth)
            symbol->node = node;
        else
            reader->system->delays = delays; /* their times may have had stand-ins */
        *reader->error = (Error){0};         /* a function may have refused a stand-in */
    }
    return true;
}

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
        const Symbol *twin = find_symbol(reader, output.name);
        if (twin->field != OUTPUTS &&
            (twin->field != DEFINITIONS || !output.text)) /* a data set's column could mean either */
            return error_invalid(reader->error, output.name,
                                 "the name '%s' is taken; choose another for the output", output.name);
        system->outputs[i] = twin->field == OUTPUTS
                                 ? twin->node
                                 : parse_expression(&reader->scope, output.text, reader->error);
        if (system->outputs[i] == NO_NODE || !check_name(output.name, reader->error))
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
    reader.scope = (Scope){.graph = graph_create(arena), .lookup = lookup, .context = &reader};
    if (!declare_all(&reader) || !parse_definitions(&reader))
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
    reader.scope = (Scope){.graph = system->graph, .lookup = lookup, .context = &reader};
    const bool parsed =
        declare_all(&reader) && parse_definitions(&reader) &&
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
    if (parsed)
        algebraic_publish(arena, system, algebraic);
    return parsed;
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

static System *create_system(Arena *arena, const SystemSpec *spec, const Network *network, Delays delays,
                             int weight_count) {
    System *system = NEW(arena, System, 1);
    system->spec = *spec;
    system->written = spec;
    system->network = network;
    system->delays = delays;
    system->setting_count = spec->parameter_count + spec->input_count + delays.setting_count + weight_count;
    system->weight_count = weight_count;
    system->settings = NEW(arena, NamedValue, system->setting_count);
    for (int i = 0; i < spec->parameter_count + spec->input_count; i++)
        system->settings[i] =
            i < spec->parameter_count ? spec->parameters[i] : spec->inputs[i - spec->parameter_count];
    for (const Delay *delay = delays.items; delay < delays.items + delays.count; delay++) {
        system->settings[delay->value].name = delay->name;
        if (delay->control != NOT_DELAYED)
            system->settings[delay->lag] = (NamedValue){delay->name, LAG_KNOWN};
    }
    double *weights = RESERVE(arena, double, weight_count);
    if (weight_count > 0)
        network_get_weights(network, weights);
    for (int i = 0; i < weight_count; i++)
        system->settings[system->setting_count - weight_count + i] = (NamedValue){"a weight", weights[i]};
    system->first_control = spec->state_count;
    system->first_setting = system->first_control + spec->control_count;
    system->time_symbol = system->first_setting + system->setting_count;
    system->symbol_count = system->time_symbol + 1;
    return system;
}

/* The spec is checked, and lasts. */
static System *compile(Arena *arena, const SystemSpec *spec, const Network *network, int weight_count,
                       Error *error) {
    System *system = create_system(arena, spec, network, (Delays){0}, 0);
    if (!parse_system(arena, system, error))
        return NULL;
    if (system->delays.count == 0 && weight_count == 0)
        return system;
    if (spec->phase_count > 0 && system->delays.count > 0) {
        error_invalid(error, "phases", "a system with phases cannot have a dead time, such as %s",
                      system->delays.items[0].name);
        return NULL;
    }
    system = create_system(arena, spec, network, system->delays, weight_count);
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
    return compile(arena, spec, NULL, 0, error);
}

const System *system_with_network(Arena *arena, const System *system, const Network *network, Error *error) {
    if (network && network->output_count == 0 && !network->dead_times)
        network = NULL;
    return network || system->network ? compile(arena, system->written, network, 0, error) : system;
}

const System *system_with_variable_weights(Arena *arena, const System *system, const Network *network,
                                           Error *error) {
    if (!network || network->output_count == 0)
        return system_with_network(arena, system, network, error);
    if (network_weight_count(network) <= MAX_PARAMETERS)
        return compile(arena, system->written, network, network_weight_count(network), error);
    error_invalid(error, "outputs",
                  "a plan has derivatives in at most %d weights of a network with outputs, and this has %d",
                  MAX_PARAMETERS, network_weight_count(network));
    return NULL;
}
