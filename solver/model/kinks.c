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

static const int *count_uses(Arena *arena, const Graph *graph, NodePlaces places) {
    Node *roots = RESERVE(arena, Node, places.count);
    for (int i = 0; i < places.count; i++)
        roots[i] = *places.items[i];
    return graph_count_uses(arena, graph, roots, places.count);
}

System *system_smoothed(Arena *arena, const System *system, const double *ranges, double fraction) {
    System *smooth = COPY(arena, System, system, 1);
    NodePlaces places = system_own_expressions(arena, smooth);
    smooth->states = COPY(arena, Node, system->states, system->first_setting);
    smooth->controls = smooth->states + system->first_control;
    for (int i = 0; i < system->first_setting; i++)
        *PUSH(arena, places) = &smooth->states[i];

    Graph *graph = smooth->graph = graph_create(arena);
    Node *copies = NEW(arena, Node, system->graph->nodes.count);
    const int *uses = count_uses(arena, system->graph, places);
    for (Node node = 0; node < system->graph->nodes.count; node++) {
        if (!uses[node])
            continue;
        const double width =
            ranges && is_kink(system, node) ? fraction * (ranges[node] > 0 ? ranges[node] : 1) : 0;
        graph_copy_rounded(graph, system->graph, node, width, copies);
    }
    for (int i = 0; i < places.count; i++)
        *places.items[i] = copies[*places.items[i]];
    return smooth;
}
