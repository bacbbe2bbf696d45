#include "switches/opening.h"

#include "expr/derive.h"
#include "table/call.h"
#include "table/nearest.h"

/* A weight above this is surely on its side of the switch, since round corners keep it lower on the switch.
 */
static const double DECIDED = 0.99;

typedef struct {
    const Graph *source;
    const Blend *blend;
    OpenGraph open;
    bool *moves;    /* per node of the source: with the states, or with the time if they have rates */
    bool *blended;  /* likewise: it depends on a weight */
    Node *partners; /* likewise: for a branch of a selection, the other one's value, or else NODE_ZERO */
} Opening;

/* Comparisons of one gap switch together. Returns the weight for one that is `comparison` where it is sharp.
 */
static Node add_switch(Opening *opening, Node node, Switch added, Op comparison) {
    OpenGraph *open = &opening->open;
    int index = 0;
    while (index < open->switches.count && open->switches.items[index].gap != added.gap)
        index++;
    added.width = opening->blend->widths ? opening->blend->widths[node] : 0;
    if (index == open->switches.count)
        *PUSH(open->graph->arena, open->switches) = added;
    opening->blended[node] = true;
    return graph_input(open->graph, opening->blend->inputs + 2 * index + (comparison == OP_NONNEGATIVE));
}

static Node open_comparison(Opening *opening, Node node) {
    const Operation at = graph_at(opening->source, node);
    const Node gap = opening->open.copies[at.a];
    return add_switch(opening, node, (Switch){gap, .below = NO_NODE, .above = NO_NODE}, at.op);
}

static Node open_floor(Opening *opening, Node node) {
    const Operation at = graph_at(opening->source, node);
    Graph *graph = opening->open.graph;
    const Node ratio = graph_apply(graph, OP_DIV, opening->open.copies[at.a], opening->open.copies[at.b]),
               stair = graph_call(graph, OP_NEAREST, ratio), half = graph_constant(graph, 0.5);
    const Node weight =
        add_switch(opening, node, (Switch){graph_subtract(graph, ratio, stair), .below = half, .above = half},
                   OP_NONNEGATIVE);
    return graph_add(graph, graph_subtract(graph, stair, NODE_ONE), weight);
}

/* Blends the lookups on either side of the nearest knot, along each axis from `a` on that moves. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as there are axes
static Node open_table(Opening *opening, Node call, const Node *arguments, int a, Node *point) {
    const Lookup *lookup = table_called(opening->source, call);
    Graph *graph = opening->open.graph;
    if (a == lookup->table->dimensions) {
        Node results[MOST_PARTIALS];
        graph_invoke(graph, graph_routine(opening->source, call), point, results);
        return *results;
    }
    point[a] = opening->open.copies[arguments[a]];
    if (!opening->moves[arguments[a]])
        return open_table(opening, call, arguments, a + 1, point);
    const NearestKnot knot = table_nearest_knot(graph, &lookup->table->axes[a], point[a]);
    const Node weight = add_switch(
        opening, call,
        (Switch){graph_subtract(graph, point[a], knot.at), .below = knot.below, .above = knot.above},
        OP_NONNEGATIVE);
    point[a] = graph_subtract(graph, knot.at, knot.below);
    const Node low = open_table(opening, call, arguments, a + 1, point);
    point[a] = graph_add(graph, knot.at, knot.above);
    const Node high = open_table(opening, call, arguments, a + 1, point);
    return graph_add(graph, low, graph_multiply(graph, weight, graph_subtract(graph, high, low)));
}

/* A blend reaches past the switch, where a branch may be undefined. The other one then has all the weight. */
static Node guard_branch(const Opening *opening, Node node) {
    const Operation at = graph_at(opening->source, node);
    Graph *graph = opening->open.graph;
    const Node *copies = opening->open.copies, weight = copies[at.a], branch = copies[at.b];
    const Node others = graph_multiply(graph, graph_call(graph, OP_FINITE, copies[opening->partners[node]]),
                                       graph_subtract(graph, NODE_ONE, weight));
    const Node guarded =
        graph_select(graph, graph_call(graph, OP_FINITE, branch), graph_subtract(graph, NODE_ONE, others),
                     graph_apply(graph, OP_GREATER, weight, graph_constant(graph, DECIDED)));
    return graph_apply(graph, OP_GATE, guarded, branch);
}

static void open_node(Opening *opening, Node node) {
    const Operation at = graph_at(opening->source, node);
    Graph *graph = opening->open.graph;
    Node *copies = opening->open.copies;
    opening->blended[node] =
        (at.a != NO_NODE && opening->blended[at.a]) || (at.b != NO_NODE && opening->blended[at.b]);
    if (at.op == OP_INPUT)
        copies[node] = graph_input(graph, at.first_input);
    else if (at.op == OP_GATE && opening->blended[at.a] && opening->blend->roundness > 0)
        copies[node] = guard_branch(opening, node);
    else if (!opening->moves[node] || !opening->blend->chosen[node])
        graph_copy_node(graph, opening->source, node, copies);
    else if (at.op == OP_CALL)
        copies[node + 1] = open_table(opening, node, graph_arguments(graph->arena, opening->source, node), 0,
                                      (Node[MAX_TABLE_AXES]){0});
    else
        copies[node] = at.op == OP_QUOTIENT ? open_floor(opening, node) : open_comparison(opening, node);
}

static Node *find_partners(const Graph *graph, const int *uses) {
    Node *partners = NEW(graph->arena, Node, graph->nodes.count);
    for (Node node = 0; node < graph->nodes.count; node++) {
        const Operation sum = graph_at(graph, node);
        if (!uses[node] || sum.op != OP_ADD)
            continue;
        const Operation a = graph_at(graph, sum.a), b = graph_at(graph, sum.b);
        if (a.op == OP_GATE && b.op == OP_GATE && b.b < sum.a) {
            partners[sum.a] = b.b;
            partners[sum.b] = a.b;
        }
    }
    return partners;
}

static bool *find_moving(const Graph *graph, const Blend *blend) {
    bool *inputs = RESERVE(graph->arena, bool, blend->inputs);
    for (int i = 0; i < blend->inputs; i++)
        inputs[i] = blend->rates ? i == blend->clock || (i < blend->states && blend->rates[i] != NODE_ZERO)
                                 : i < blend->states;
    return graph_dependents(graph->arena, graph, inputs);
}

static void add_rates(const OpenGraph *open, const Blend *blend) {
    Graph *graph = open->graph;
    Node *gradient = RESERVE(graph->arena, Node, blend->inputs);
    for (Switch *each = open->switches.items; each < open->switches.items + open->switches.count; each++) {
        graph_gradient(graph, each->gap, blend->inputs, gradient);
        each->rate = gradient[blend->clock];
        for (int i = 0; blend->negligible && i < blend->states; i++) {
            const Node size = graph_input(graph, blend->negligible + i);
            each->negligible = graph_add(graph, each->negligible,
                                         graph_multiply(graph, graph_call(graph, OP_ABS, gradient[i]), size));
        }
        for (int i = 0; i < blend->states; i++)
            each->rate = graph_add(graph, each->rate,
                                   graph_multiply(graph, gradient[i], open->copies[blend->rates[i]]));
    }
}

OpenGraph graph_open(const Graph *source, const Blend *blend, const Node *nodes, int count) {
    Arena *arena = source->arena;
    const int states = blend->rates ? blend->states : 0;
    Node *roots = RESERVE(arena, Node, count + states);
    for (int i = 0; i < count + states; i++)
        roots[i] = i < count ? nodes[i] : blend->rates[i - count];
    const int *uses = graph_count_uses(arena, source, roots, count + states);
    Opening opening = {source,
                       blend,
                       {graph_create(arena), .copies = NEW(arena, Node, source->nodes.count)},
                       find_moving(source, blend),
                       NEW(arena, bool, source->nodes.count),
                       find_partners(source, uses)};
    for (Node node = 0; node < source->nodes.count; node++)
        if (uses[node])
            open_node(&opening, node);
    if (blend->rates)
        add_rates(&opening.open, blend);
    return opening.open;
}
