#include "expr/derive.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/names.h"

/* The notation of the derivatives in op.h. F applies an operation to one operand or two. */
#define F(op, ...) APPLY(OP_##op, __VA_ARGS__, NO_NODE, )
#define APPLY(op, a, b, ...) graph_apply(graph, op, a, b)
#define SQUARE(a) F(MUL, a, a)
#define NUMBER(value) graph_constant(graph, value)
#define ONE NODE_ONE

Node graph_partial(Graph *graph, Node y, bool in_a) {
    const Operation at = graph_at(graph, y);
    const Node a = at.a, b = at.b;
    switch (at.op) {
#define OP_CASE(op, name, arguments, formula, derivative, enclosure) \
    case OP_##op:                                                    \
        return derivative;
        FUNCTION_OPS(OP_CASE) // NOLINT(bugprone-branch-clone): rows may have the same derivative
    case OP_MUL:
        return in_a ? b : a;
    default: /* a sum; differences and negations were rewritten as sums and products */
        return NODE_ONE;
    }
}

/* The last node up to this one that has an adjoint, or NO_NODE. In a sparse system few do, so it looks at a
 * block at a time. */
static Node last_weighted(const Node *adjoint, Node node) {
    static const Node NONE[64] = {NODE_ZERO};
    for (; node >= 0 && adjoint[node] == NODE_ZERO; node--)
        while (node % COUNT_OF(NONE) == 0 && node > 0 &&
               memcmp(adjoint + node - COUNT_OF(NONE), NONE, sizeof NONE) == 0)
            node -= COUNT_OF(NONE);
    return node;
}

static inline void accumulate(Graph *graph, Node *sum, Node term) {
    *sum = *sum == NODE_ZERO ? term : graph_add(graph, *sum, term);
}

/* What a node's weight adds to the adjoint of an operand. */
static inline Node share_of(Graph *graph, Node node, Node weight, bool in_a) {
    const Operation at = graph_at(graph, node);
    if (at.op == OP_ADD)
        return weight;
    return at.op == OP_GATE && !in_a ? graph_apply(graph, OP_GATE, at.a, weight)
                                     : graph_weigh(graph, weight, graph_partial(graph, node, in_a));
}

/* Passes the adjoints of all a call's results on to its arguments at once. */
static void pull_through(Graph *graph, Node call, int count, Node *adjoint) {
    const Routine *routine = graph_routine(graph, call);
    const Node *arguments = graph_arguments(graph->arena, graph, call);
    Node *terms = NEW(graph->arena, Node, routine->arguments);
    if (routine->pull_back)
        routine->pull_back(routine, graph, call, arguments, adjoint + call + 1, terms);
    memset(adjoint + call + 1, NODE_ZERO, (size_t)routine->results * sizeof *adjoint);
    for (int i = 0; i < routine->arguments; i++)
        if (graph_at(graph, arguments[i]).first_input < count)
            accumulate(graph, &adjoint[arguments[i]], terms[i]);
}

/* Reverse mode: one sweep from the output down, skipping whatever depends on none of the inputs. */
void graph_gradient(Graph *graph, Node output, int count, Node *gradient) {
    while (graph->scratch.count < graph->nodes.count)
        *PUSH(graph->arena, graph->scratch) = NODE_ZERO;
    Node *adjoint = graph->scratch.items; /* all NODE_ZERO between calls */
    memset(gradient, NODE_ZERO, (size_t)count * sizeof *gradient);
    if (graph_at(graph, output).first_input < count)
        adjoint[output] = NODE_ONE;
    for (Node node = last_weighted(adjoint, output); node >= 0; node = last_weighted(adjoint, node - 1)) {
        const Node weight = adjoint[node];
        const Operation at = graph_at(graph, node);
        if (at.op == OP_RESULT) {
            pull_through(graph, at.a, count, adjoint);
            continue;
        }
        adjoint[node] = NODE_ZERO;
        if (at.op == OP_INPUT)
            gradient[at.first_input] = weight;
        const Node operands[] = {at.a, at.b};
        for (int i = 0; i < 2; i++)
            if (operands[i] != NO_NODE && graph_at(graph, operands[i]).first_input < count)
                accumulate(graph, &adjoint[operands[i]], share_of(graph, node, weight, i == 0));
    }
}
