#include "rewrite/rewrite.h"

#include <assert.h>
#include <string.h>

void *rewrite_widen(Arena *arena, const void *items, int count, int added, size_t size) {
    if (!items)
        return NULL;
    return memcpy(arena_alloc(arena, (size_t)count + (size_t)added, size), items, (size_t)count * size);
}

/* The same for an array that may be NULL only because it is empty. */
#define EXTEND(type, items, count, added) \
    ((count) > 0 ? WIDEN(arena, type, items, count, added) : NEW(arena, type, added))

/* Of an array with an item per state and then per control. */
static void *widen_variables(Arena *arena, const System *source, const void *items, Additions room,
                             size_t size) {
    const SystemSpec *spec = &source->spec;
    char *wide = rewrite_widen(arena, items, spec->state_count,
                               room.states + spec->control_count + room.controls, size);
    if (wide)
        memcpy(wide + (size_t)(spec->state_count + room.states) * size,
               (const char *)items + (size_t)spec->state_count * size, (size_t)spec->control_count * size);
    return wide;
}

static System *widen_system(Arena *arena, const System *source, Additions room) {
    System *system = COPY(arena, System, source, 1);
    SystemSpec *spec = &system->spec;
    spec->states = EXTEND(Variable, spec->states, spec->state_count, room.states);
    spec->controls = EXTEND(Variable, spec->controls, spec->control_count, room.controls);
    spec->inputs = EXTEND(NamedValue, spec->inputs, spec->input_count, room.inputs);
    system->settings = EXTEND(NamedValue, source->settings, source->setting_count, room.inputs);
    system->first_control = spec->state_count += room.states;
    system->first_setting = system->first_control + (spec->control_count += room.controls);
    spec->input_count += room.inputs;
    system->time_symbol = system->first_setting + (system->setting_count += room.inputs);
    system->symbol_count += room.states + room.controls + room.inputs;

    system->graph = graph_create(arena);
    system->states = NEW(arena, Node, system->first_setting);
    system->controls = system->states + system->first_control;
    for (int i = 0; i < system->first_setting; i++)
        system->states[i] = graph_input(system->graph, i);
    return system;
}

static Scenario widen_scenario(Arena *arena, const Scenario *source, const System *system, Additions room) {
    const System *narrow = source->system;
    const int n = narrow->spec.state_count;
    Scenario scenario = *source;
    scenario.system = system;
    scenario.initial = WIDEN(arena, double, source->initial, n, room.states);
    scenario.derived = WIDEN(arena, bool, source->derived, n, room.states);
    scenario.origin = WIDEN(arena, double, source->origin, n, room.states);
    scenario.final = WIDEN(arena, double, source->final, n, room.states);
    scenario.final_penalty = WIDEN(arena, double, source->final_penalty, n, room.states);
    scenario.min = widen_variables(arena, narrow, source->min, room, sizeof(double));
    scenario.max = widen_variables(arena, narrow, source->max, room, sizeof(double));
    scenario.min_series = widen_variables(arena, narrow, source->min_series, room, sizeof(Signal));
    scenario.max_series = widen_variables(arena, narrow, source->max_series, room, sizeof(Signal));
    scenario.applied = WIDEN(arena, double, source->applied, narrow->spec.control_count, room.controls);
    scenario.settings = WIDEN(arena, Signal, source->settings, narrow->setting_count, room.inputs);
    return scenario;
}

/* Where a symbol of the source is among the new ones. */
static int moved_symbol(const System *source, const System *system, int symbol) {
    return symbol < source->first_control   ? symbol
           : symbol < source->first_setting ? symbol - source->first_control + system->first_control
           : symbol < source->time_symbol   ? symbol - source->first_setting + system->first_setting
                                            : symbol - source->time_symbol + system->time_symbol;
}

Rewrite rewrite_begin(Arena *arena, const Scenario *source, Additions room) {
    const Graph *graph = source->system->graph;
    System *system = widen_system(arena, source->system, room);
    const Rewrite rewrite = {arena, source, system, widen_scenario(arena, source, system, room),
                             .copies = RESERVE(arena, Node, graph->nodes.count)};
    for (Node node = 0; node < graph->nodes.count; node++) {
        const Operation at = graph_at(graph, node);
        rewrite.copies[node] =
            at.op == OP_INPUT
                ? graph_input(system->graph, moved_symbol(source->system, system, at.first_input))
                : NO_NODE;
    }
    return rewrite;
}

int rewrite_add_state(Rewrite *rewrite, Variable state) {
    const int index = rewrite->source->system->spec.state_count + rewrite->added.states++;
    const Scenario *scenario = &rewrite->scenario;
    assert(index < rewrite->system->spec.state_count);
    rewrite->system->spec.states[index] = state;
    scenario->initial[index] = state.initial;
    scenario->final[index] = state.final;
    scenario->final_penalty[index] = state.final_penalty;
    scenario->min[index] = state.min;
    scenario->max[index] = state.max;
    return index;
}

int rewrite_add_control(Rewrite *rewrite, Variable control) {
    const int index = rewrite->source->system->spec.control_count + rewrite->added.controls++;
    const Scenario *scenario = &rewrite->scenario;
    assert(index < rewrite->system->spec.control_count);
    rewrite->system->spec.controls[index] = control;
    scenario->applied[index] = NAN;
    scenario->min[rewrite->system->first_control + index] = control.min;
    scenario->max[rewrite->system->first_control + index] = control.max;
    return index;
}

int rewrite_add_input(Rewrite *rewrite, const char *name, Signal signal) {
    System *system = rewrite->system;
    const int input = rewrite->source->system->spec.input_count + rewrite->added.inputs,
              index = rewrite->source->system->setting_count + rewrite->added.inputs++;
    assert(index < system->setting_count);
    system->settings[index] = system->spec.inputs[input] = (NamedValue){name, signal.values[0]};
    if (rewrite->scenario.settings)
        rewrite->scenario.settings[index] = signal;
    return index;
}

void rewrite_replace_symbol(Rewrite *rewrite, int symbol, Node replacement) {
    const Graph *graph = rewrite->source->system->graph;
    for (Node node = 0; node < graph->nodes.count; node++)
        if (graph_at(graph, node).op == OP_INPUT && graph_at(graph, node).first_input == symbol)
            rewrite->copies[node] = replacement;
}

/* What only a replaced node needed is left behind. */
static void copy_nodes(Rewrite *rewrite, NodePlaces places) {
    const Graph *source = rewrite->source->system->graph;
    Node *copies = rewrite->copies;
    bool *needed = NEW(rewrite->arena, bool, source->nodes.count);
    for (int i = 0; i < places.count; i++)
        needed[*places.items[i]] = true;
    for (Node node = source->nodes.count - 1; node >= 0; node--) {
        const Operation at = graph_at(source, node);
        needed[node] &= copies[node] == NO_NODE;
        if (needed[node] && at.a != NO_NODE)
            needed[at.a] = true;
        if (needed[node] && at.b != NO_NODE)
            needed[at.b] = true;
    }
    for (Node node = 0; node < source->nodes.count; node++)
        if (needed[node])
            graph_copy_node(rewrite->system->graph, source, node, copies);
    for (int i = 0; i < places.count; i++)
        *places.items[i] = copies[*places.items[i]];
}

Node rewrite_node(Rewrite *rewrite, Node original) {
    copy_nodes(rewrite, (NodePlaces){(Node *[]){&original}, .count = 1});
    return original;
}

/* A network that replaces the source's dynamics knows nothing of the added states. It becomes one that adds
 * to dynamics, which are zero for the source's states. */
static void make_network_residual(Rewrite *rewrite) {
    Model *model = COPY(rewrite->arena, Model, rewrite->source->model, 1);
    model->network.residual = true;
    rewrite->scenario.model = model;
    rewrite->system->dynamics = NEW(rewrite->arena, Node, rewrite->system->spec.state_count);
}

void rewrite_import(Rewrite *rewrite) {
    Arena *arena = rewrite->arena;
    System *system = rewrite->system;
    const int n = rewrite->source->system->spec.state_count, added = system->spec.state_count - n;
    system->spec.state_count = n; /* the arrays of nodes are still the source's */
    copy_nodes(rewrite, system_own_expressions(arena, system));
    system->spec.state_count += added;
    system->dynamics = WIDEN(arena, Node, system->dynamics, n, added);
    system->jumps = WIDEN(arena, Node, system->jumps, n, added);
    system->starts = WIDEN(arena, Node, system->starts, n, added);
    if (added > 0 && !model_uses_equations(rewrite->source->model))
        make_network_residual(rewrite);
    for (int i = n; system->dynamics && system->spec.discrete && i < n + added; i++)
        system->dynamics[i] = system->states[i];
}

static void append(Arena *arena, Constraint **constraints, int *count, Constraint constraint) {
    *constraints = EXTEND(Constraint, *constraints, *count, 1);
    (*constraints)[(*count)++] = constraint;
}

void rewrite_add_constraint(Rewrite *rewrite, Constraint constraint) {
    System *system = rewrite->system;
    append(rewrite->arena, &system->constraints, &system->spec.constraint_count, constraint);
}

void rewrite_add_terminal_constraint(Rewrite *rewrite, Constraint constraint) {
    System *system = rewrite->system;
    append(rewrite->arena, &system->terminal_constraints, &system->spec.terminal_constraint_count,
           constraint);
}
