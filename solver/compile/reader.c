#include "compile/reader.h"

#include <stdlib.h>
#include <string.h>

#include "base/capacity.h"
#include "network/network_graph.h"
#include "table/call.h"

static const char STATES[] = "states", CONTROLS[] = "controls", ALGEBRAIC[] = "algebraic";
const char DEFINITIONS[] = "definitions", OUTPUTS[] = "outputs";

static bool error_at_symbol(Error *error, const Symbol *symbol) {
    if (symbol->field == STATES || symbol->field == CONTROLS || symbol->field == ALGEBRAIC) {
        error_in_field(error, "name");
        error_in_item(error, symbol->index);
    } else {
        error_in_field(error, symbol->name);
    }
    return error_in_field(error, symbol->field);
}

bool reader_check_name(const char *name, Error *error) {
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
        if (!reader_check_name(symbol->name, reader->error))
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

static bool declare_function(Reader *reader, Function function, const char *field) {
    const Names declared = NAMES(reader->scope.functions.items, reader->scope.functions.count);
    const bool taken = parse_is_built_in(function.name) || names_find(declared, function.name) >= 0;
    if (taken)
        error_set(reader->error, ERROR_INVALID, "'%s' is a function already; choose another name",
                  function.name);
    if (taken || !reader_check_name(function.name, reader->error)) {
        error_in_field(reader->error, function.name);
        return error_in_field(reader->error, field);
    }
    *PUSH(reader->arena, reader->scope.functions) = function;
    return true;
}

static bool declare_functions(Reader *reader) {
    const SystemSpec *spec = &reader->system->spec;
    for (const NamedTable *own = spec->tables; own < spec->tables + spec->table_count; own++) {
        const Function table = system_function(reader->system, own->name)
                                   ? calls_function(&reader->calls, own->name, own->table->dimensions)
                                   : table_function(reader->arena, own->name, own->table);
        if (!declare_function(reader, table, "tables"))
            return false;
    }
    for (const UnknownFunction *own = spec->functions; own < spec->functions + spec->function_count; own++)
        if (!declare_function(reader, calls_function(&reader->calls, own->name, own->arguments), "functions"))
            return false;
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
    return declare_functions(reader);
}

Symbol *reader_symbol(const Reader *reader, const char *name) {
    return bsearch(&(Symbol){.name = name}, reader->symbols.items, (size_t)reader->symbols.count,
                   sizeof(Symbol), compare_symbols);
}

/* A definition that is not parsed yet is noted, and 0 stands in for it until the second try. */
static Node lookup(void *context, const char *name) {
    Reader *reader = context;
    Symbol *symbol = reader_symbol(reader, name);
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
        const Symbol *symbol = reader_symbol(reader, network_input_name(network, i));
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
        *PUSH(reader->arena, reader->unparsed) = reader_symbol(reader, spec->outputs[i].name);
    for (int i = spec->definition_count - 1; i >= 0; i--)
        *PUSH(reader->arena, reader->unparsed) = reader_symbol(reader, spec->definitions[i].name);
    while (reader->unparsed.count > 0) {
        const int depth = reader->unparsed.count;
        Symbol *symbol = reader->unparsed.items[depth - 1];
        if (symbol->node != NO_NODE) {
            reader->unparsed.count--;
            continue;
        }
        symbol->waiting = true;
        const Delays delays = reader->system->delays;
        const int arguments = reader->calls.arguments.count;
        const NamedText *texts = symbol->field == OUTPUTS ? spec->outputs : spec->definitions;
        const char *text = texts[symbol->index].text;
        const Node node = text ? parse_expression(&reader->scope, text, reader->error)
                               : learned_output(reader, symbol->name);
        if (reader->circular)
            error_set(reader->error, ERROR_INVALID, "the %s go in a circle: '%s' uses '%s', which needs it",
                      symbol->field, symbol->name, reader->circular->name);
        if (reader->circular || (node == NO_NODE && reader->unparsed.count == depth))
            return error_at_symbol(reader->error, symbol);
        if (reader->unparsed.count == depth) {
            symbol->node = node;
        } else { /* their arguments may have had stand-ins */
            reader->system->delays = delays;
            reader->calls.arguments.count = arguments;
        }
        *reader->error = (Error){0}; /* a function may have refused a stand-in */
    }
    return true;
}

bool reader_open(Reader *reader, Graph *graph) {
    reader->scope = (Scope){.graph = graph, .lookup = lookup, .context = reader};
    reader->calls = (CallScope){reader->arena, .system = reader->system};
    return declare_all(reader) && parse_definitions(reader);
}
