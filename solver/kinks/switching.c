#include "kinks/switching.h"

#include "base/numbers.h"
#include "kinks/kinks.h"
#include "switches/jumps.h"
#include "switches/switches.h"
#include "table/call.h"

enum { FINE_KNOTS = 500 }; /* with so many, the widest spread covers under 1% of an axis */

typedef struct {
    const System *system;
    bool in_time;
} Sampling;

/* Nothing is known of the units, so it may be of any usual size. */
static double draw_size(Random *random) {
    return pow(10, random_uniform(random, -2, 4));
}

static double draw_variable(Random *random, const Variable *variable, double size) {
    const double centre = clamp(given_or(variable->initial, 0), variable->min, variable->max);
    return random_uniform(random, greater(variable->min, centre - size),
                          lesser(variable->max, centre + size));
}

/* Settings are moved off their defaults, at which a jump may happen to vanish. */
static void draw_segment(const void *context, Random *random, double *from, double *to) {
    const Sampling *sampling = context;
    const System *system = sampling->system;
    for (int i = 0; i < system->symbol_count; i++) {
        const double size = draw_size(random);
        const int setting = i - system->first_setting;
        if (setting < 0) {
            from[i] = draw_variable(random, system_variable(system, i), size);
            to[i] = draw_variable(random, system_variable(system, i), size);
        } else if (setting < system->setting_count) {
            const double value = system->settings[setting].value;
            from[i] = to[i] = (value == 0 ? 1 : value) * random_uniform(random, 0.9, 1.1);
        } else {
            from[i] = size;
            to[i] = sampling->in_time && i == system->time_symbol ? draw_size(random) : size;
        }
    }
}

static const bool *find_switches(Arena *arena, const System *system, bool in_time) {
    return graph_find_switches(arena, system->graph, system->first_setting,
                               in_time ? system->time_symbol : -1);
}

bool system_may_jump(Arena *arena, const System *system, bool in_time) {
    if (!graph_has_switches(system->graph))
        return false;
    const ArenaMark mark = arena_mark(arena);
    System copy = *system;
    copy.outputs = NULL;
    const NodePlaces places = system_own_expressions(arena, &copy);
    const bool jumps =
        graph_may_jump(arena, system->graph, system->symbol_count, find_switches(arena, system, in_time),
                       places_read(arena, places), places.count, draw_segment, &(Sampling){system, in_time});
    arena_rewind(arena, mark);
    return jumps;
}

const System *system_blended(Arena *arena, const System *system, Transition transition) {
    System *blended = COPY(arena, System, system, 1);
    Graph *graph = blended->graph = graph_clone(arena, system->graph);
    system_own_expressions(arena, blended);
    if (!system->spec.discrete && system->dynamics) {
        const NodePlaces places = system_path_places(arena, blended);
        Node *nodes = places_read(arena, places);
        const bool *chosen = find_switches(arena, system, transition.in_time);
        const Node time = graph_constant(graph, transition.time);
        graph_blend(graph,
                    &(Blend){system->symbol_count, chosen, system->dynamics, system->spec.state_count,
                             system->time_symbol, time, transition.roundness, .widths = transition.widths},
                    nodes, places.count);
        for (int i = 0; i < places.count; i++)
            if (*places.items[i] != nodes[i]) {
                *places.items[i] = nodes[i];
                blended->transition = transition.time;
            }
    }
    blended = system_smoothed(arena, blended, NULL, 0); /* which drops the switches that are no longer used */
    blended->has_jumps = system_may_jump(arena, blended, false);
    return blended;
}

static bool is_held_table(const System *system, Node node) {
    return graph_at(system->graph, node).first_input < system->first_setting &&
           table_called(system->graph, node) && graph_is_switch(system->graph, node);
}

static bool is_listed(const System *system, Node call, TableList tables) {
    for (int i = 0; i < tables.count; i++)
        if (tables.items[i] == table_called(system->graph, call)->table->coefficients)
            return true;
    return false;
}

TableList system_blendable_tables(Arena *arena, const System *system) {
    const bool *controlled = system_controlled(arena, system);
    TableList tables = {0};
    for (Node node = 0; node < system->graph->nodes.count; node++) {
        if (!is_held_table(system, node) || controlled[node])
            continue;
        const LookupTable *table = table_called(system->graph, node)->table;
        const Node *arguments = graph_arguments(arena, system->graph, node);
        bool coarse = false;
        for (int a = 0; a < table->dimensions; a++)
            coarse |= table->axes[a].count < FINE_KNOTS &&
                      graph_at(system->graph, arguments[a]).first_input < system->first_setting;
        if (coarse)
            *PUSH(arena, tables) = table->coefficients;
    }
    return tables;
}

/* An axis of settings and the time alone stays held. */
static Node spread_table(Graph *graph, const System *system, Node call, const Node *copies, double spread) {
    const LookupTable *table = table_called(system->graph, call)->table;
    Node *arguments = graph_arguments(graph->arena, system->graph, call);
    double spreads[MAX_TABLE_AXES] = {0};
    for (int a = 0; a < table->dimensions; a++) {
        spreads[a] = graph_at(system->graph, arguments[a]).first_input < system->first_setting ? spread : 0;
        arguments[a] = copies[arguments[a]];
    }
    return table_call_spread(graph, table, arguments, spreads);
}

const System *system_spread_tables(Arena *arena, const System *system, TableList coarse, double spread) {
    if (system->spec.discrete || !system->dynamics || !graph_has_switches(system->graph))
        return system;
    System *copy = COPY(arena, System, system, 1);
    Graph *graph = copy->graph = graph_clone(arena, system->graph);
    system_own_expressions(arena, copy);
    const NodePlaces places = system_path_places(arena, copy);
    const int *uses = graph_count_uses(arena, system->graph, places_read(arena, places), places.count);
    Node *copies = NEW(arena, Node, system->graph->nodes.count);
    bool found = false;
    for (Node node = 0; node < system->graph->nodes.count; node++)
        if (uses[node] && is_held_table(system, node) && (spread > 0 || !is_listed(system, node, coarse))) {
            copies[node + 1] =
                spread_table(graph, system, node, copies, is_listed(system, node, coarse) ? spread : 1);
            found = true;
        } else if (uses[node]) {
            graph_copy_rounded(graph, system->graph, node, 0, copies);
        }
    for (int i = 0; i < places.count; i++)
        *places.items[i] = copies[*places.items[i]];
    copy->spread_tables = true;
    return found ? system_smoothed(arena, copy, NULL, 0) : system;
}
