#include "switches/jumps.h"

#include "base/numbers.h"

enum { MOST_SEGMENTS = 200, PROOFS = 4 }; /* round choices; a fair share of segments cross a usual switch */
/* A segment is halved so often, and then so much more. Over that, the change in a continuous expression
 * shrinks 256 times even at a square root, and a jump stays. */
enum { FIRST_HALVINGS = 28, LAST_HALVINGS = 16 };
static const double SHRUNK = 0.1, ROUNDING = 1e-12;

typedef struct {
    Arena *arena;
    const Graph *graph;
    int inputs;
    double *ends[2], *values[2]; /* per input, and per node */
} Segment;

static Segment copy_segment(const Segment *segment) {
    Segment copy = *segment;
    for (int end = 0; end < 2; end++) {
        copy.ends[end] = COPY(copy.arena, double, copy.ends[end], copy.inputs);
        copy.values[end] = COPY(copy.arena, double, copy.values[end], copy.graph->nodes.count);
    }
    return copy;
}

/* Keeps a change in the node's value between the ends. */
static void halve(const Segment *segment, Node node, int times) {
    for (int i = 0; i < times; i++) {
        const ArenaMark mark = arena_mark(segment->arena);
        double *middle = RESERVE(segment->arena, double, segment->inputs);
        for (int j = 0; j < segment->inputs; j++)
            middle[j] = segment->ends[0][j] / 2 + segment->ends[1][j] / 2;
        const double *values = graph_evaluate(segment->arena, segment->graph, middle);
        const int end = values[node] != segment->values[0][node];
        row_copy(segment->ends[end], middle, (size_t)segment->inputs);
        row_copy(segment->values[end], values, (size_t)segment->graph->nodes.count);
        arena_rewind(segment->arena, mark);
    }
}

static double change_in(const Segment *segment, Node node) {
    return fabs(segment->values[1][node] - segment->values[0][node]);
}

typedef enum { UNDEFINED, CONTINUOUS, JUMPS } Finding;

static Finding examine(const Segment *whole, Node level, const Node *nodes, int count) {
    const Segment wide = copy_segment(whole);
    halve(&wide, level, FIRST_HALVINGS);
    const Segment narrow = copy_segment(&wide);
    halve(&narrow, level, LAST_HALVINGS);
    Finding finding = CONTINUOUS;
    for (int i = 0; i < count; i++) {
        const double change = change_in(&narrow, nodes[i]);
        if (change > SHRUNK * change_in(&wide, nodes[i]) + ROUNDING * fabs(narrow.values[0][nodes[i]]))
            return JUMPS;
        finding = isfinite(change) ? finding : UNDEFINED;
    }
    return finding;
}

bool graph_may_jump(Arena *arena, const Graph *graph, int inputs, const bool *chosen, const Node *nodes,
                    int count, SegmentSampler *sample, const void *context) {
    const int *uses = graph_count_uses(arena, graph, nodes, count);
    int *owed = RESERVE(arena, int, graph->nodes.count), total = 0;
    for (Node node = 0; node < graph->nodes.count; node++)
        total += owed[node] = chosen[node] && uses[node] ? PROOFS : 0;
    Segment segment = {arena, graph, inputs,
                       .ends = {NEW(arena, double, inputs), NEW(arena, double, inputs)}};
    Random random = {0};
    for (int i = 0; i < MOST_SEGMENTS && total > 0; i++) {
        const ArenaMark mark = arena_mark(arena);
        sample(context, &random, segment.ends[0], segment.ends[1]);
        for (int end = 0; end < 2; end++)
            segment.values[end] = graph_evaluate(arena, graph, segment.ends[end]);
        for (Node node = 0; node < graph->nodes.count; node++) {
            const Node level = node + (graph_at(graph, node).op == OP_CALL);
            const Finding finding = owed[node] && change_in(&segment, level) > 0
                                        ? examine(&segment, level, nodes, count)
                                        : UNDEFINED;
            if (finding == JUMPS)
                return true;
            owed[node] -= finding == CONTINUOUS;
            total -= finding == CONTINUOUS;
        }
        arena_rewind(arena, mark);
    }
    return total > 0;
}
