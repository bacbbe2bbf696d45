#include "parse/functions.h"

static bool is_negated(const Graph *graph, Node node) {
    const Operation at = graph_at(graph, node);
    return at.op == OP_MUL && graph_at(graph, at.a).op == OP_CONSTANT && graph_at(graph, at.a).value < 0;
}

Node graph_compare(Graph *graph, Node a, Node b, bool or_equal) {
    bool reversed = a < b;
    Node gap = reversed ? graph_subtract(graph, b, a) : graph_subtract(graph, a, b);
    if (is_negated(graph, gap)) {
        gap = graph_scale(graph, -1, gap);
        reversed = !reversed;
    }
    const Node step = graph_call(graph, or_equal != reversed ? OP_NONNEGATIVE : OP_POSITIVE, gap);
    return reversed ? graph_subtract(graph, NODE_ONE, step) : step;
}

static Node build_sign(const Function *function, Graph *graph, const Node *x, Error *error) {
    (void)function, (void)error;
    const Node above = graph_compare(graph, *x, NODE_ZERO, false);
    return graph_subtract(graph, above, graph_compare(graph, NODE_ZERO, *x, false));
}

static Node build_floor(const Function *function, Graph *graph, const Node *x, Error *error) {
    (void)function, (void)error;
    return graph_apply(graph, OP_QUOTIENT, *x, NODE_ONE);
}

/* It has the sign of the divisor. */
static Node build_mod(const Function *function, Graph *graph, const Node *x, Error *error) {
    (void)function, (void)error;
    return graph_subtract(graph, x[0],
                          graph_multiply(graph, x[1], graph_apply(graph, OP_QUOTIENT, x[0], x[1])));
}

static Node build_clamp(const Function *function, Graph *graph, const Node *x, Error *error) {
    (void)function;
    const Operation low = graph_at(graph, x[1]), high = graph_at(graph, x[2]);
    if (low.op != OP_CONSTANT || high.op != OP_CONSTANT || !(low.value > high.value))
        return graph_apply(graph, OP_MIN, graph_apply(graph, OP_MAX, x[0], x[1]), x[2]);
    error_set(error, ERROR_INVALID, "clamp takes a value, its least and its most, but %g is above %g",
              low.value, high.value);
    return NO_NODE;
}

const Function COMPOSITE_FUNCTIONS[COMPOSITE_COUNT] = {
    {"sign", 1, .build = build_sign},
    {"floor", 1, .build = build_floor},
    {"mod", 2, .build = build_mod},
    {"clamp", 3, .build = build_clamp},
};
