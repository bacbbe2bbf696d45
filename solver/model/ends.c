#include "model/ends.h"

static Node initial_symbol(System *system, int state) {
    system->initial_count = system->spec.state_count;
    system->symbol_count = system_initial_symbol(system, system->initial_count);
    return graph_input(system->graph, system_initial_symbol(system, state));
}

static Node build_initial(const Function *function, Graph *graph, const Node *arguments, Error *error) {
    const EndScope *scope = function->context;
    const Operation argument = graph_at(graph, arguments[0]);
    if (!scope->terminal)
        error_set(error, ERROR_INVALID,
                  "initial() can be written only in the terminal cost and the terminal constraints");
    else if (argument.op != OP_INPUT || argument.first_input >= scope->system->first_control)
        error_set(error, ERROR_INVALID, "initial() takes the name of a state, such as initial(%s)",
                  scope->system->spec.states[0].name);
    else
        return initial_symbol(scope->system, argument.first_input);
    return NO_NODE;
}

Function ends_initial_function(EndScope *scope) {
    return (Function){"initial", 1, build_initial, scope};
}

void ends_evaluate_starts(Arena *arena, const System *system, const double *settings, double *starts) {
    const ArenaMark mark = arena_mark(arena);
    const int n = system->spec.state_count;
    Graph *graph = graph_create(arena);
    Node *symbols = NEW(arena, Node, system->symbol_count), *folded = RESERVE(arena, Node, n);
    for (int i = 0; i < system->setting_count; i++)
        symbols[system->first_setting + i] = graph_constant(graph, settings[i]);
    graph_import(graph, system->graph, system->starts, n, symbols, folded);
    const double *values = graph_evaluate(arena, graph, NULL);
    for (int i = 0; i < n; i++)
        if (system->spec.states[i].start)
            starts[i] = values[folded[i]];
    arena_rewind(arena, mark);
}

/* The delays' settings lie between the user's and the weights. */
static bool is_delayed(const System *system, Node node) {
    const int first = system->first_setting + system->spec.parameter_count + system->spec.input_count;
    const int end = system->first_setting + system->first_weight;
    return first < end && system_dependents(system->graph->arena, system, first, end)[node];
}

static bool parse_start(System *system, const Scope *scope, int state, Error *error) {
    Variable *variable = &system->spec.states[state];
    const Node start = parse_expression(scope, variable->start, error);
    if (start == NO_NODE)
        return false;
    const Operation at = graph_at(system->graph, start);
    if (at.first_input < system->first_setting)
        return error_set(error, ERROR_INVALID,
                         "the start of '%s' depends on the %s '%s'; use only parameters and inputs here",
                         variable->name, at.first_input < system->first_control ? "state" : "control",
                         system_variable(system, at.first_input)->name);
    if (is_delayed(system, start))
        return error_set(error, ERROR_INVALID,
                         "a start cannot use delay(); before time 0, an input has its first value");
    if (at.op != OP_CONSTANT) {
        system->starts[state] = start;
        return true;
    }
    variable->start = NULL;
    variable->initial = at.value;
    const bool awaits_model = system->spec.function_count > 0 && system->function_count == 0;
    return isfinite(at.value) || awaits_model ||
           error_set(error, ERROR_INVALID, "the start of '%s' is not finite", variable->name);
}

static bool has_starts(const SystemSpec *spec) {
    for (int i = 0; i < spec->state_count; i++)
        if (spec->states[i].start)
            return true;
    return false;
}

/* What knows no scenario, such as a fit's first guess, takes the starts at the system's own settings. */
static void note_usual_starts(Arena *arena, System *system) {
    const SystemSpec *spec = &system->spec;
    double *settings = RESERVE(arena, double, system->setting_count),
           *starts = NEW(arena, double, spec->state_count);
    for (int i = 0; i < system->setting_count; i++)
        settings[i] = system->settings[i].value;
    ends_evaluate_starts(arena, system, settings, starts);
    for (int i = 0; i < spec->state_count; i++)
        if (spec->states[i].start)
            spec->states[i].initial = isfinite(starts[i]) ? starts[i] : NAN;
}

static bool parse_starts(Arena *arena, System *system, const Scope *scope, Error *error) {
    SystemSpec *spec = &system->spec;
    spec->states = COPY(arena, Variable, spec->states, spec->state_count);
    system->starts = NEW(arena, Node, spec->state_count);
    for (int i = 0; i < spec->state_count; i++)
        if (spec->states[i].start && !parse_start(system, scope, i, error)) {
            error_in_field(error, "initial");
            error_in_item(error, i);
            return error_in_field(error, "states");
        }
    if (has_starts(spec))
        note_usual_starts(arena, system);
    else
        system->starts = NULL;
    return true;
}

static void close_periods(Arena *arena, System *system) {
    SystemSpec *spec = &system->spec;
    LIST(Constraint)
    all = {system->terminal_constraints, spec->terminal_constraint_count, spec->terminal_constraint_count};
    for (int i = 0; i < spec->state_count; i++)
        if (spec->states[i].periodic)
            *PUSH(arena, all) = (Constraint){
                arena_printf(arena, "%s == initial(%s)", spec->states[i].name, spec->states[i].name),
                .value = graph_subtract(system->graph, system->states[i], initial_symbol(system, i))};
    system->terminal_constraints = all.items;
    spec->terminal_constraint_count = all.count;
}

bool ends_compile(Arena *arena, System *system, const Scope *scope, Error *error) {
    close_periods(arena, system);
    return !has_starts(&system->spec) || parse_starts(arena, system, scope, error);
}
