#include "integer/convexify.h"

#include "rewrite/rewrite.h"

static const int *find_degrees(Arena *arena, const System *system, int control) {
    int *degrees = RESERVE(arena, int, system->graph->nodes.count);
    const int symbol = system->first_control + control;
    graph_find_degrees(system->graph, symbol, symbol + 1, degrees);
    return degrees;
}

static bool enters_nonlinearly(Arena *arena, const System *source, int control) {
    const ArenaMark mark = arena_mark(arena);
    System system = *source;
    const NodePlaces roots = system_path_places(arena, &system);
    const int *degrees = find_degrees(arena, source, control);
    bool nonlinear = false;
    for (int i = 0; i < roots.count; i++)
        nonlinear |= degrees[*roots.items[i]] > 1;
    arena_rewind(arena, mark);
    return nonlinear;
}

/* Whether an operation is linear in those of its operands that have the control. The weighted sum then goes
 * inside it, so that a sum of terms in several controls does not grow as the product of their counts. */
static bool is_linear(Operation at, const int *degrees) {
    return at.op == OP_ADD || at.op == OP_SUB || at.op == OP_NEG ||
           (at.op == OP_MUL && (degrees[at.a] == 0 || degrees[at.b] == 0)) ||
           (at.op == OP_DIV && degrees[at.b] == 0);
}

/* One per value. They sum to 1, and their mean of the values is the control. */
static Node *express_weights(Arena *arena, const System *system, int control) {
    Graph *graph = system->graph;
    const Variable *own = &system->spec.controls[control];
    const int last = own->value_count - 1;
    Node *weights = RESERVE(arena, Node, last + 1);
    Node rise = graph_subtract(graph, system->controls[control], graph_constant(graph, own->values[0]));
    weights[0] = NODE_ONE;
    for (int i = 1; i < last; i++) {
        weights[i] = system->controls[own->first_weight + i - 1];
        weights[0] = graph_subtract(graph, weights[0], weights[i]);
        rise = graph_subtract(graph, rise, graph_scale(graph, own->values[i] - own->values[0], weights[i]));
    }
    weights[last] =
        graph_apply(graph, OP_DIV, rise, graph_constant(graph, own->values[last] - own->values[0]));
    weights[0] = graph_subtract(graph, weights[0], weights[last]);
    return weights;
}

typedef enum { KEPT, REBUILT, SUMMED } NodeHandling;

static NodeHandling *choose_handling(Arena *arena, const Graph *graph, NodePlaces roots, const int *degrees,
                                     int count) {
    NodeHandling *handling = NEW(arena, NodeHandling, count);
    bool *needed = NEW(arena, bool, count);
    for (int i = 0; i < roots.count; i++)
        needed[*roots.items[i]] = true;
    for (Node node = count - 1; node >= 0; node--) {
        const Operation at = graph_at(graph, node);
        if (!needed[node] || degrees[node] <= 1)
            continue;
        handling[node] = is_linear(at, degrees) ? REBUILT : SUMMED;
        if (handling[node] == REBUILT)
            needed[at.a] = needed[at.b == NO_NODE ? at.a : at.b] = true;
    }
    return handling;
}

static void convexify_control(Rewrite *rewrite, int control) {
    Arena *arena = rewrite->arena;
    System *system = rewrite->system;
    Graph *graph = system->graph;
    const Variable *own = &system->spec.controls[control];
    const NodePlaces roots = system_path_places(arena, system);
    const int count = graph->nodes.count, *degrees = find_degrees(arena, system, control);
    const NodeHandling *handling = choose_handling(arena, graph, roots, degrees, count);
    const Node *weights = express_weights(arena, system, control);
    Node *at_value = RESERVE(arena, Node, count), *sums = NEW(arena, Node, count);
    for (int i = 0; i < own->value_count; i++)
        for (Node node = 0; node < count; node++) {
            at_value[node] = node == system->controls[control] ? graph_constant(graph, own->values[i]) : node;
            if (degrees[node] > 0 && node != system->controls[control])
                graph_copy_node(graph, graph, node, at_value);
            if (handling[node] == SUMMED)
                sums[node] = graph_add(graph, sums[node], graph_multiply(graph, weights[i], at_value[node]));
        }
    for (Node node = 0; node < count; node++)
        if (handling[node] == KEPT)
            sums[node] = node;
        else if (handling[node] == REBUILT)
            graph_copy_node(graph, graph, node, sums);
    for (int i = 0; i < roots.count; i++)
        *roots.items[i] = sums[*roots.items[i]];
    for (int i = 0; own->value_count > 2 && i < own->value_count; i += own->value_count - 1)
        rewrite_add_constraint(rewrite, (Constraint){.value = weights[i], .max = INFINITY});
}

static void add_weights(Rewrite *rewrite, int control) {
    Variable *own = &rewrite->system->spec.controls[control];
    const double share = 1. / own->value_count;
    for (int i = 1; i < own->value_count - 1; i++) {
        const int weight = rewrite_add_control(
            rewrite,
            (Variable){arena_printf(rewrite->arena, "the share of %s = %g", own->name, own->values[i]),
                       .max = 1, .initial = NAN, .final = NAN, .guess = {share, share}});
        if (i == 1)
            own->first_weight = weight;
    }
}

Scenario convexify(Arena *arena, const Scenario *scenario, bool may_add) {
    const System *system = scenario->system;
    LIST(int) chosen = {0};
    Additions room = {0};
    for (int i = 0; i < system->spec.control_count; i++) {
        const int inner = system->spec.controls[i].value_count - 2;
        if ((inner == 0 || (inner > 0 && may_add)) && enters_nonlinearly(arena, system, i)) {
            *PUSH(arena, chosen) = i;
            room.controls += inner;
        }
    }
    if (chosen.count == 0)
        return *scenario;
    Rewrite rewrite = rewrite_begin(arena, scenario, room);
    for (int i = 0; i < chosen.count; i++)
        add_weights(&rewrite, chosen.items[i]);
    rewrite_import(&rewrite);
    for (int i = 0; i < chosen.count; i++)
        convexify_control(&rewrite, chosen.items[i]);
    return rewrite.scenario;
}
