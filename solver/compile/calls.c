#include "compile/calls.h"

#include "function/expand.h"

typedef struct {
    CallScope *scope;
    const Expansion *expansion; /* NULL if no model gives it */
    const LearnedFunction *learned;
} Callee;

/* It bends in all its arguments, so that the system has the structure that it will have with a model. */
static Node undefined_value(Graph *graph, const Node *arguments, int count) {
    Node sum = NODE_ZERO;
    for (int i = 0; i < count; i++)
        sum = graph_call(graph, OP_TANH, graph_add(graph, sum, arguments[i]));
    return graph_scale(graph, NAN, sum);
}

static const Node *number_nodes(const Callee *callee, Graph *graph) {
    const System *system = callee->scope->system;
    const int count = callee->learned->variable ? learned_number_count(callee->learned) : 0,
              first = system->first_setting + system_first_number(system, callee->learned);
    Node *nodes = RESERVE(graph->arena, Node, count);
    for (int i = 0; i < count; i++)
        nodes[i] = graph_input(graph, first + i);
    return nodes;
}

/* The graph merges constant factors and terms with those around them, so it is the rest that shows a use. */
static Node without_constants(const Graph *graph, Node node) {
    for (Operation at = graph_at(graph, node); at.op == OP_MUL || at.op == OP_ADD;
         at = graph_at(graph, node)) {
        if (graph_at(graph, at.a).op != OP_CONSTANT && graph_at(graph, at.b).op != OP_CONSTANT)
            break;
        node = graph_at(graph, at.a).op == OP_CONSTANT ? at.b : at.a;
    }
    return node;
}

static Node build(const Function *function, Graph *graph, const Node *arguments, Error *error) {
    (void)error;
    const Callee *callee = function->context;
    const Node result = callee->expansion
                            ? expansion_call(callee->expansion, graph, arguments, number_nodes(callee, graph))
                            : undefined_value(graph, arguments, function->arguments);
    const Interval *data = callee->expansion ? callee->learned->data : NULL;
    for (int i = 0; i < function->arguments; i++)
        *PUSH(callee->scope->arena, callee->scope->arguments) =
            (CallArgument){function->name, i, data ? data[i] : (Interval){NAN, NAN}, arguments[i],
                           .result = without_constants(graph, result)};
    return result;
}

Function calls_function(CallScope *scope, const char *name, int arguments) {
    Callee *callee = NEW(scope->arena, Callee, 1);
    *callee = (Callee){scope, .learned = system_function(scope->system, name)};
    if (callee->learned && learned_arguments(callee->learned) == arguments)
        callee->expansion = expansion_create(scope->arena, callee->learned);
    return (Function){name, arguments, build, callee};
}

typedef LIST(Node) Roots;

static void add_constraints(Arena *arena, const Constraint *constraints, int count, Roots *roots) {
    for (int i = 0; i < count; i++)
        *PUSH(arena, *roots) = constraints[i].value;
}

/* Per node, how often the path's expressions use it: those of one phase, if the system has any. */
static const int *uses_on_path(Arena *arena, const System *system, int phase) {
    const SystemSpec *spec = &system->spec;
    const PhaseSpec *written = system->phases ? &spec->phases[phase] : &(PhaseSpec){0};
    const Phase *own =
        system->phases ? &system->phases[phase] : &(Phase){.running_cost = system->running_cost};
    Roots roots = {0};
    for (int i = 0; system->dynamics && i < spec->state_count; i++) {
        const int at = names_find(NAMES(written->dynamics, written->dynamics_count), spec->states[i].name);
        *PUSH(arena, roots) = at >= 0 && own->dynamics ? own->dynamics[at] : system->dynamics[i];
    }
    *PUSH(arena, roots) = own->running_cost;
    add_constraints(arena, system->constraints, spec->constraint_count, &roots);
    add_constraints(arena, own->constraints, written->constraint_count, &roots);
    return graph_count_uses(arena, system->graph, roots.items, roots.count);
}

static void mark_path(Arena *arena, const System *system) {
    const int count = max_int(1, system->spec.phase_count);
    bool *phases = NEW(arena, bool, (size_t)count * system->argument_count);
    for (int phase = 0; phase < count; phase++) {
        const ArenaMark mark = arena_mark(arena);
        const int *uses = uses_on_path(arena, system, phase);
        for (int i = 0; i < system->argument_count; i++) {
            CallArgument *argument = &system->arguments[i];
            bool *own = phases + (size_t)i * count;
            argument->on_path |= own[phase] = argument->implicit || uses[argument->result] > 0;
            argument->phases = own[phase] ? argument->phases : own;
        }
        arena_rewind(arena, mark);
    }
}

/* The equations were solved in another graph. Here they are read again, with their solutions in them. */
static const int *uses_in_equations(const CallScope *scope, const Scope *parser) {
    const SystemSpec *spec = &scope->system->spec;
    Node *residuals = RESERVE(scope->arena, Node, spec->equation_count);
    for (int i = 0; i < spec->equation_count; i++)
        residuals[i] =
            max_int(NODE_ZERO, parse_relation(parser, spec->equations[i], &(Relation){0}, &(Error){0}));
    return graph_count_uses(scope->arena, parser->graph, residuals, spec->equation_count);
}

/* Per node, how often the system's expressions use it. */
static const int *uses_in(Arena *arena, System system) {
    const NodePlaces places = system_own_expressions(arena, &system);
    return graph_count_uses(arena, system.graph, places_read(arena, places), places.count);
}

void calls_publish(CallScope *scope, const Scope *parser) {
    Arena *arena = scope->arena;
    System *system = scope->system;
    if (system->spec.function_count + system->function_count == 0)
        return;
    const int *implicit = uses_in_equations(scope, parser);
    System rest = *system;
    rest.dynamics = NULL;
    const int *uses = uses_in(arena, *system), *beside = uses_in(arena, rest);
    /* Per node, the function whose call with that result is listed. */
    const char **listed = NEW(arena, const char *, system->graph->nodes.count);
    system->arguments = scope->arguments.items;
    bool wanted = false;
    for (int i = 0; i < scope->arguments.count; i++) {
        CallArgument argument = scope->arguments.items[i];
        argument.implicit = implicit[argument.result] > 0;
        const bool folded = graph_at(system->graph, argument.result).op == OP_CONSTANT; /* so no use shows */
        argument.beside_dynamics = folded || argument.implicit || beside[argument.result] > 0;
        if (argument.position == 0)
            wanted = (argument.beside_dynamics || uses[argument.result] > 0) &&
                     listed[argument.result] != argument.function;
        listed[argument.result] = argument.function;
        if (wanted)
            system->arguments[system->argument_count++] = argument;
    }
    mark_path(arena, system);
}
