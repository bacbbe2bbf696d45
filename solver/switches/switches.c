#include "switches/switches.h"

#include "switches/opening.h"
#include "table/call.h"

/* A gap's rates may depend on the other switches, as with blocks that rest on one another. The weights are
 * then found by Gauss-Seidel sweeps, whose error makes what should stick creep. A smooth blend creeps a
 * little anyway, and has second derivatives to pay for. */
enum { SMOOTH_SWEEPS = 3, SLIDING_SWEEPS = 24, MOST_SWEEP_NODES = 20000 };
static const double ROUNDING =
    1e-14; /* of the jump in a rate: what is left of it when a sliding one cancels */

bool graph_is_switch(const Graph *graph, Node node) {
    const Op op = graph_at(graph, node).op;
    const Lookup *lookup = op == OP_CALL ? table_called(graph, node) : NULL;
    return op_is_switch(op) ||
           (lookup && lookup->table->interpolation == INTERPOLATION_ZERO && lookup->rounding == 0);
}

bool graph_has_switches(const Graph *graph) {
    for (Node node = 0; node < graph->nodes.count; node++)
        if (graph_is_switch(graph, node))
            return true;
    return false;
}

/* The nearest stair jumps too, but where its blend does not show it. */
static bool is_nearest_stair(const Graph *graph, Node node) {
    const Op op = graph_at(graph, node).op;
    return op == OP_NEAREST || (op == OP_CALL && !graph_routine(graph, node)->pull_back);
}

bool *graph_find_switches(Arena *arena, const Graph *graph, int count, int other) {
    bool *moves = RESERVE(arena, bool, graph->nodes.count);
    for (Node node = 0; node < graph->nodes.count; node++) {
        const Operation at = graph_at(graph, node);
        moves[node] = at.op == OP_INPUT
                          ? at.first_input < count || at.first_input == other
                          : ((at.a != NO_NODE && moves[at.a]) || (at.b != NO_NODE && moves[at.b])) &&
                                !is_nearest_stair(graph, node);
    }
    for (Node node = 0; node < graph->nodes.count; node++)
        moves[node] = moves[node] && graph_is_switch(graph, node);
    return moves;
}

typedef struct {
    Graph *graph;
    const Blend *blend;
    OpenGraph open;
    Node *inputs; /* of the open graph */
} Blending;

/* A switch in the blended graph. */
typedef struct {
    Node gap, negligible, below, above;
    Node reach[2]; /* how far the gap rises in the blend's time, from below and from above */
} Sides;

static Node *weights_of(const Blending *blending, int index) {
    return blending->inputs + blending->blend->inputs + 2 * (size_t)index;
}

/* Nodes of the open graph, with one switch on one side. */
static void import_side(const Blending *blending, int index, int side, const Node *nodes, int count,
                        Node *copies) {
    Node *weights = weights_of(blending, index);
    const Node kept[] = {weights[0], weights[1]};
    weights[0] = weights[1] = side ? NODE_ONE : NODE_ZERO;
    graph_import(blending->graph, blending->open.graph, nodes, count, blending->inputs, copies);
    memcpy(weights, kept, sizeof kept);
}

static Sides find_sides(const Blending *blending, int index) {
    const Switch own = blending->open.switches.items[index];
    const bool stairs = own.below != NO_NODE;
    const Node nodes[] = {own.rate, own.gap, own.negligible, own.below, own.above};
    Node low[] = {0, 0, 0, NO_NODE, NO_NODE}, high;
    import_side(blending, index, 0, nodes, stairs ? 5 : 3, low);
    import_side(blending, index, 1, nodes, 1, &high);
    const Node time = blending->blend->time;
    return (Sides){
        low[1],
        low[2],
        low[3],
        low[4],
        {graph_multiply(blending->graph, time, low[0]), graph_multiply(blending->graph, time, high)}};
}

static Node squared(Graph *graph, Node a) {
    return graph_multiply(graph, a, a);
}

static Node root_of_sum(Graph *graph, Node a, Node b) {
    return graph_call(graph, OP_SQRT, graph_add(graph, a, b));
}

/* The weight less a half. `ends` are the distances from the switch to the corners, below and above. */
static Node round_ramp(Graph *graph, Node gap, const Node *ends, double roundness) {
    const Node corner = squared(graph, graph_scale(graph, roundness, graph_add(graph, ends[0], ends[1])));
    const Node past = graph_add(graph, ends[0], gap), left = graph_subtract(graph, ends[1], gap);
    const Node upper = graph_add(graph, past, root_of_sum(graph, squared(graph, past), corner)),
               lower = graph_add(graph, left, root_of_sum(graph, squared(graph, left), corner));
    return graph_multiply(graph, graph_scale(graph, 0.5, graph_subtract(graph, upper, lower)),
                          graph_call(graph, OP_RECIPROCAL, graph_add(graph, upper, lower)));
}

/* That of a stair is stretched to reach 0 and 1 where its neighbours take over. */
static Node smooth_weight(Graph *graph, Sides sides, double width, double roundness) {
    const bool stairs = sides.below != NO_NODE;
    const Node least =
                   graph_scale(graph, width, stairs ? graph_add(graph, sides.below, sides.above) : NODE_ONE),
               jump = graph_scale(graph, roundness, graph_subtract(graph, sides.reach[0], sides.reach[1])),
               floor = graph_add(graph, squared(graph, least), squared(graph, jump));
    const Node ends[] = {root_of_sum(graph, squared(graph, sides.reach[0]), floor),
                         root_of_sum(graph, squared(graph, sides.reach[1]), floor)};
    const Node ramp = round_ramp(graph, sides.gap, ends, roundness);
    if (!stairs)
        return graph_add(graph, ramp, graph_constant(graph, 0.5));
    const Node bottom = round_ramp(graph, graph_scale(graph, -1, sides.below), ends, roundness),
               top = round_ramp(graph, sides.above, ends, roundness);
    return graph_apply(graph, OP_DIV, graph_subtract(graph, ramp, bottom),
                       graph_subtract(graph, top, bottom));
}

/* 1 where both sides push towards the switch, and it is within reach. */
static Node is_sliding(Graph *graph, Sides sides) {
    const Node least = graph_apply(graph, OP_MIN, sides.gap, NODE_ZERO),
               most = graph_apply(graph, OP_MAX, sides.gap, NODE_ZERO);
    return graph_multiply(graph,
                          graph_apply(graph, OP_GREATER, graph_add(graph, sides.reach[0], least), NODE_ZERO),
                          graph_apply(graph, OP_GREATER, NODE_ZERO, graph_add(graph, sides.reach[1], most)));
}

/* Returns whether they changed. */
static bool update_weights(const Blending *blending, int index) {
    Graph *graph = blending->graph;
    const Sides sides = find_sides(blending, index);
    Node *weights = weights_of(blending, index);
    const Node before = weights[0];
    if (blending->blend->roundness > 0) {
        weights[0] = weights[1] = smooth_weight(graph, sides, blending->open.switches.items[index].width,
                                                blending->blend->roundness);
        return weights[0] != before;
    }
    const Node sliding = is_sliding(graph, sides),
               ramp = graph_apply(graph, OP_DIV, graph_add(graph, sides.gap, sides.reach[0]),
                                  graph_subtract(graph, sides.reach[0], sides.reach[1]));
    const Node clear = graph_subtract(graph, NODE_ONE,
                                      graph_apply(graph, OP_OUTWEIGHS, sides.negligible, sides.gap)),
               gap = graph_multiply(graph, clear, sides.gap);
    weights[0] = graph_select(graph, sliding, ramp, graph_call(graph, OP_POSITIVE, gap));
    weights[1] = graph_select(graph, sliding, ramp, graph_call(graph, OP_NONNEGATIVE, gap));
    return weights[0] != before;
}

/* Filippov's motion mixes the rates on the two sides, which mixing the weights does only if they enter
 * linearly. And rounding errors in a rate that should be zero would defeat a relative tolerance. */
static void finish_sliding(const Blending *blending, const Node *open, int count, Node *nodes) {
    Graph *graph = blending->graph;
    Node *jumps = NEW(graph->arena, Node, 3 * count), *low = jumps + count, *high = low + count;
    const Node *mixed = COPY(graph->arena, Node, nodes, count);
    for (int s = 0; s < blending->open.switches.count; s++) {
        const Node sliding = is_sliding(graph, find_sides(blending, s));
        import_side(blending, s, 0, open, count, low);
        import_side(blending, s, 1, open, count, high);
        for (int i = 0; i < count; i++) {
            const Node jump = graph_subtract(graph, high[i], low[i]);
            if (jump == NODE_ZERO)
                continue;
            const Node between =
                graph_add(graph, low[i], graph_multiply(graph, *weights_of(blending, s), jump));
            nodes[i] =
                graph_add(graph, nodes[i],
                          graph_apply(graph, OP_GATE, sliding, graph_subtract(graph, between, mixed[i])));
            jumps[i] = graph_add(graph, jumps[i],
                                 graph_apply(graph, OP_GATE, sliding, graph_call(graph, OP_ABS, jump)));
        }
    }
    for (int i = 0; i < count; i++)
        if (jumps[i] != NODE_ZERO) {
            const Node noise =
                graph_apply(graph, OP_OUTWEIGHS, graph_scale(graph, ROUNDING, jumps[i]), nodes[i]);
            nodes[i] = graph_multiply(graph, graph_subtract(graph, NODE_ONE, noise), nodes[i]);
        }
}

void graph_blend(Graph *graph, const Blend *blend, Node *nodes, int count) {
    Blending blending = {graph, blend, .open = graph_open(graph, blend, nodes, count)};
    const int switches = blending.open.switches.count, first = graph->nodes.count;
    if (switches == 0)
        return;
    blending.inputs = RESERVE(graph->arena, Node, blend->inputs + 2 * switches);
    for (int i = 0; i < blend->inputs + 2 * switches; i++)
        blending.inputs[i] = i < blend->inputs ? graph_input(graph, i) : graph_constant(graph, 0.5);
    bool changed = true;
    for (int sweep = 0; changed && sweep < (blend->roundness > 0 ? SMOOTH_SWEEPS : SLIDING_SWEEPS) &&
                        (sweep < 2 || graph->nodes.count - first < MOST_SWEEP_NODES);
         sweep++) {
        changed = false;
        for (int i = 0; i < switches; i++)
            changed |= update_weights(&blending, i);
    }
    Node *open = RESERVE(graph->arena, Node, count);
    for (int i = 0; i < count; i++)
        open[i] = blending.open.copies[nodes[i]];
    graph_import(graph, blending.open.graph, open, count, blending.inputs, nodes);
    if (blend->roundness == 0)
        finish_sliding(&blending, open, count, nodes);
}
