#include "model/kinks.h"

#include "base/numbers.h"

static bool is_kink(const System *system, Node node) {
    const Operation at = graph_at(system->graph, node);
    return at.first_input < system->first_setting &&
           (op_is_kink(at.op) || (at.op == OP_CALL && graph_routine(system->graph, node)->kinks));
}

bool system_has_kinks(const System *system) {
    for (Node node = 0; node < system->graph->nodes.count; node++)
        if (is_kink(system, node))
            return true;
    return false;
}

void system_measure_kinks(Arena *arena, const System *system, const double *point, double *ranges) {
    const ArenaMark mark = arena_mark(arena);
    const double *values = graph_evaluate(arena, system->graph, point);
    for (Node node = 0; node < system->graph->nodes.count; node++) {
        const double distance =
            is_kink(system, node) ? graph_kink_distance(system->graph, node, values, arena) : 0;
        if (isfinite(distance))
            ranges[node] = greater(distance, ranges[node]);
    }
    arena_rewind(arena, mark);
}

static Node *translate_nodes(Arena *arena, const Node *nodes, int count, const Node *copies) {
    Node *translated = nodes ? NEW(arena, Node, count) : NULL;
    for (int i = 0; nodes && i < count; i++)
        translated[i] = copies[nodes[i]];
    return translated;
}

static Constraint *translate_constraints(Arena *arena, const Constraint *constraints, int count,
                                         const Node *copies) {
    Constraint *translated = COPY(arena, Constraint, constraints, count);
    for (int i = 0; i < count; i++)
        translated[i].value = copies[constraints[i].value];
    return translated;
}

static const int *count_uses(Arena *arena, const System *system) {
    const SystemSpec *spec = &system->spec;
    LIST(Node) roots = {0};
    *PUSH(arena, roots) = system->running_cost;
    *PUSH(arena, roots) = system->terminal_cost;
    for (int i = 0; i < system->first_setting; i++)
        *PUSH(arena, roots) = system->states[i];
    for (int i = 0; system->dynamics && i < spec->state_count; i++)
        *PUSH(arena, roots) = system->dynamics[i];
    for (int i = 0; i < spec->output_count; i++)
        *PUSH(arena, roots) = system->outputs[i];
    for (int i = 0; i < spec->constraint_count; i++)
        *PUSH(arena, roots) = system->constraints[i].value;
    for (int i = 0; i < spec->terminal_constraint_count; i++)
        *PUSH(arena, roots) = system->terminal_constraints[i].value;
    return graph_count_uses(arena, system->graph, roots.items, roots.count);
}

System *system_smoothed(Arena *arena, const System *system, const double *ranges, double fraction) {
    System *smooth = COPY(arena, System, system, 1);
    Graph *graph = smooth->graph = graph_create(arena);
    Node *copies = NEW(arena, Node, system->graph->nodes.count);
    const int *uses = count_uses(arena, system);
    for (Node node = 0; node < system->graph->nodes.count; node++) {
        if (!uses[node])
            continue;
        const double width =
            ranges && is_kink(system, node) ? fraction * (ranges[node] > 0 ? ranges[node] : 1) : 0;
        graph_copy_rounded(graph, system->graph, node, width, copies);
    }
    const SystemSpec *spec = &system->spec;
    smooth->states = translate_nodes(arena, system->states, system->first_setting, copies);
    smooth->controls = smooth->states + system->first_control;
    smooth->dynamics = translate_nodes(arena, system->dynamics, spec->state_count, copies);
    smooth->outputs = translate_nodes(arena, system->outputs, spec->output_count, copies);
    smooth->running_cost = copies[system->running_cost];
    smooth->terminal_cost = copies[system->terminal_cost];
    smooth->constraints = translate_constraints(arena, system->constraints, spec->constraint_count, copies);
    smooth->terminal_constraints =
        translate_constraints(arena, system->terminal_constraints, spec->terminal_constraint_count, copies);
    return smooth;
}
