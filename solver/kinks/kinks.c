#include "kinks/kinks.h"

#include "base/numbers.h"
#include "switches/switches.h"
#include "table/call.h"

static bool is_kink(const System *system, Node node) {
    const Operation at = graph_at(system->graph, node);
    return at.first_input < system->first_setting &&
           (op_is_kink(at.op) || (at.op == OP_CALL && graph_routine(system->graph, node)->kinks));
}

static const bool *find_switches(Arena *arena, const System *system) {
    return graph_find_switches(arena, system->graph, system->first_setting, -1);
}

bool system_has_kinks(const System *system) {
    for (Node node = 0; node < system->graph->nodes.count; node++)
        if (is_kink(system, node) || (graph_at(system->graph, node).first_input < system->first_setting &&
                                      graph_is_switch(system->graph, node) && !(system->transition > 0)))
            return true;
    return system->has_jumps;
}

bool system_has_linear_table(const System *system) {
    for (Node node = 0; node < system->graph->nodes.count; node++)
        if (is_kink(system, node) && table_called(system->graph, node))
            return true;
    return false;
}

static double distance_to_kink(Arena *arena, const System *system, Node node, const double *values) {
    const Operation at = graph_at(system->graph, node);
    if (is_kink(system, node))
        return graph_kink_distance(system->graph, node, values, arena);
    if (!graph_is_switch(system->graph, node))
        return 0;
    const Lookup *held = table_called(system->graph, node);
    double stairs = held ? INFINITY : 1;
    for (int a = 0; held && a < held->table->dimensions; a++)
        stairs = lesser(stairs, held->table->axes[a].count / 2.);
    return held || at.op == OP_QUOTIENT ? stairs : fabs(values[at.a]);
}

void system_measure_kinks(Arena *arena, const System *system, const double *point, double *ranges) {
    const ArenaMark mark = arena_mark(arena);
    const double *values = graph_evaluate(arena, system->graph, point);
    for (Node node = 0; node < system->graph->nodes.count; node++) {
        const double distance = distance_to_kink(arena, system, node, values);
        if (isfinite(distance))
            ranges[node] = greater(distance, ranges[node]);
    }
    arena_rewind(arena, mark);
}

static double width_of(const double *ranges, Node node, double fraction) {
    return fraction * (ranges[node] > 0 ? ranges[node] : 1);
}

/* `copies` leads from the sharp system's nodes to those at the places. */
static void blend_switches(Arena *arena, const System *sharp, const Node *copies, const int *uses,
                           const double *ranges, double fraction, const System *smooth, NodePlaces places) {
    Graph *graph = smooth->graph;
    double *widths = NEW(arena, double, graph->nodes.count);
    for (Node node = 0; node < sharp->graph->nodes.count; node++)
        if (uses[node] && graph_is_switch(sharp->graph, node)) {
            const Node copy = graph_at(sharp->graph, node).op == OP_CALL ? graph_at(graph, copies[node + 1]).a
                                                                         : copies[node];
            if (copy != NO_NODE)
                widths[copy] = width_of(ranges, node, fraction);
        }
    Node *nodes = places_read(arena, places);
    graph_blend(graph,
                &(Blend){smooth->symbol_count, find_switches(arena, smooth), .states = smooth->first_setting,
                         .roundness = 1, .widths = widths},
                nodes, places.count);
    for (int i = 0; i < places.count; i++)
        *places.items[i] = nodes[i];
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
    const int *uses = graph_count_uses(arena, system->graph, places_read(arena, places), places.count);
    for (Node node = 0; node < system->graph->nodes.count; node++)
        if (uses[node])
            graph_copy_rounded(graph, system->graph, node,
                               ranges && is_kink(system, node) ? width_of(ranges, node, fraction) : 0,
                               copies);
    for (int i = 0; i < places.count; i++)
        *places.items[i] = copies[*places.items[i]];
    if (ranges && graph_has_switches(graph))
        blend_switches(arena, system, copies, uses, ranges, fraction, smooth, places);
    return smooth;
}
