#include "expr/derive.h"

#include <float.h>
#include <string.h>

static Node squared(Graph *graph, Node a) {
    return graph_multiply(graph, a, a);
}

static Node negated(Graph *graph, Node a) {
    return graph_call(graph, OP_NEG, a);
}

static Node slope(Graph *graph, Node a) {
    return graph_call(graph, OP_SLOPE, a);
}

static Node slope_of_root(Graph *graph, Node a) {
    return slope(graph, graph_call(graph, OP_SQRT, a));
}

/* The derivative of y = op(a, b) in a, or in b. At a kink it is that of one side. */
static Node partial(Graph *g, Node y, bool in_a) {
    const Operation at = graph_at(g, y);
    const Node a = at.a, b = at.b;
    switch (at.op) {
    case OP_ADD:
        return NODE_ONE;
    case OP_MUL:
        return in_a ? b : a;
    case OP_DIV:
        return in_a ? slope(g, b) : negated(g, graph_multiply(g, y, slope(g, b)));
    case OP_POW:
        if (in_a)
            return graph_multiply(g, b, graph_multiply(g, y, slope(g, a)));
        return graph_multiply(g, y,
                              graph_call(g, OP_LOG, graph_apply(g, OP_MAX, a, graph_constant(g, DBL_MIN))));
    case OP_ATAN2:
        return graph_multiply(g, in_a ? b : negated(g, a),
                              slope(g, graph_add(g, squared(g, a), squared(g, b))));
    case OP_MIN:
    case OP_MAX: {
        const Node takes_a =
            at.op == OP_MAX ? graph_apply(g, OP_GREATER, a, b) : graph_apply(g, OP_GREATER, b, a);
        return in_a ? takes_a : graph_subtract(g, NODE_ONE, takes_a);
    }
    case OP_SLOPE:
        return negated(g, squared(g, y));
    case OP_ABS:
        return graph_call(g, OP_SIGN, a);
    case OP_SQRT:
        return graph_scale(g, 0.5, slope(g, y));
    case OP_EXP:
        return y;
    case OP_LOG:
        return slope(g, a);
    case OP_SIN:
        return graph_call(g, OP_COS, a);
    case OP_COS:
        return negated(g, graph_call(g, OP_SIN, a));
    case OP_TAN:
        return graph_add(g, NODE_ONE, squared(g, y));
    case OP_ASIN:
        return slope_of_root(g, graph_subtract(g, NODE_ONE, squared(g, a)));
    case OP_ACOS:
        return negated(g, slope_of_root(g, graph_subtract(g, NODE_ONE, squared(g, a))));
    case OP_ATAN:
        return slope(g, graph_add(g, NODE_ONE, squared(g, a)));
    case OP_SINH:
        return graph_call(g, OP_COSH, a);
    case OP_COSH:
        return graph_call(g, OP_SINH, a);
    case OP_TANH:
        return graph_subtract(g, NODE_ONE, squared(g, y));
    case OP_ASINH:
        return slope_of_root(g, graph_add(g, NODE_ONE, squared(g, a)));
    default: /* steps and signs; differences and negations were rewritten as sums and products */
        return NODE_ZERO;
    }
}

/* Reverse mode: one sweep from the output down, skipping whatever depends on none of the inputs. */
void graph_gradient(Graph *graph, Node output, int count, Node *gradient) {
    while (graph->scratch.count <= output)
        *PUSH(graph->arena, graph->scratch) = NODE_ZERO;
    Node *adjoint = graph->scratch.items; /* all NODE_ZERO between calls */
    memset(gradient, NODE_ZERO, (size_t)count * sizeof *gradient);
    if (graph_at(graph, output).first_input < count)
        adjoint[output] = NODE_ONE;
    for (Node node = output; node >= 0; node--) {
        const Node weight = adjoint[node];
        if (weight == NODE_ZERO)
            continue;
        adjoint[node] = NODE_ZERO;
        const Operation at = graph_at(graph, node);
        if (at.op == OP_INPUT)
            gradient[at.first_input] = weight;
        const Node operands[] = {at.a, at.b};
        for (int i = 0; i < 2; i++)
            if (operands[i] != NO_NODE && graph_at(graph, operands[i]).first_input < count) {
                const Node share = graph_multiply(graph, weight, partial(graph, node, i == 0));
                adjoint[operands[i]] = graph_add(graph, adjoint[operands[i]], share);
            }
    }
}
