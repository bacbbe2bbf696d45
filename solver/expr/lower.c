#include "expr/lower.h"

#include <math.h>

typedef struct {
    Node node;
    double factor;
} ScaledNode;

typedef struct {
    Arena *arena;
    const Graph *graph;
    TapeBuilder *builder;
    const Value *inputs;
    CallKernels *calls;
    Value *values;
    bool *fused; /* part of the one sum that uses it, so it has no value of its own */
    LIST(ScaledNode) pending;
} Lowering;

static bool is_arithmetic(Operation operation) {
    return operation.op == OP_ADD || operation.op == OP_MUL;
}

/* The constant that a product starts with, or NAN. */
static double factor_of(const Graph *graph, Operation operation) {
    const bool scales = operation.op == OP_MUL && graph_at(graph, operation.a).op == OP_CONSTANT;
    return scales ? graph_at(graph, operation.a).value : NAN;
}

/* A sum takes in the sums and products that only it uses, and so does a constant factor, except that it is
 * not multiplied through a sum: that would lose digits in c*(a - b). */
static bool *find_fused(Arena *arena, const Graph *graph, const int *uses) {
    bool *fused = NEW(arena, bool, graph->nodes.count);
    for (Node node = 0; node < graph->nodes.count; node++) {
        const Operation at = graph_at(graph, node);
        const double factor = factor_of(graph, at);
        if (uses[node] && (at.op == OP_ADD || factor == -1)) {
            fused[at.a] = uses[at.a] == 1 && is_arithmetic(graph_at(graph, at.a));
            fused[at.b] = uses[at.b] == 1 && is_arithmetic(graph_at(graph, at.b));
        } else if (uses[node] && !isnan(factor)) {
            fused[at.b] = uses[at.b] == 1 && graph_at(graph, at.b).op == OP_MUL;
        }
    }
    return fused;
}

static void add_term(Lowering *lowering, Node node, double factor) {
    if (lowering->fused[node])
        *PUSH(lowering->arena, lowering->pending) = (ScaledNode){node, factor};
    else
        tape_add_scaled(lowering->builder, factor, lowering->values[node]);
}

/* No recursion: a sum may have many thousands of terms. */
static Value lower_sum(Lowering *lowering, Node root) {
    *PUSH(lowering->arena, lowering->pending) = (ScaledNode){root, 1};
    while (lowering->pending.count > 0) {
        const ScaledNode term = lowering->pending.items[--lowering->pending.count];
        const Operation at = graph_at(lowering->graph, term.node);
        if (at.op == OP_ADD) {
            add_term(lowering, at.a, term.factor);
            add_term(lowering, at.b, term.factor);
        } else if (!isnan(factor_of(lowering->graph, at))) {
            add_term(lowering, at.b, term.factor * factor_of(lowering->graph, at));
        } else {
            tape_add_product(lowering->builder, term.factor, lowering->values[at.a], lowering->values[at.b]);
        }
    }
    return tape_sum(lowering->builder);
}

static Value lower_node(Lowering *lowering, Node node) {
    const Operation at = graph_at(lowering->graph, node);
    if (at.op == OP_CONSTANT)
        return tape_constant(lowering->builder, at.value);
    if (at.op == OP_INPUT)
        return lowering->inputs[at.first_input];
    if (is_arithmetic(at))
        return lower_sum(lowering, node);
    return tape_function(lowering->builder, at.op, lowering->values[at.a],
                         lowering->values[at.b == NO_NODE ? at.a : at.b]);
}

static void lower_call(const Lowering *lowering, Node call, const int *uses) {
    const Routine *routine = graph_routine(lowering->graph, call);
    const Node *nodes = graph_arguments(lowering->arena, lowering->graph, call);
    Value *arguments = RESERVE(lowering->arena, Value, routine->arguments);
    for (int i = 0; i < routine->arguments; i++)
        arguments[i] = lowering->values[nodes[i]];
    for (Node result = call + 1; result <= call + routine->results; result++)
        lowering->values[result] = uses[result] ? VALUE_ONE : VALUE_ZERO;
    CallKernels *calls = lowering->calls;
    while (calls->count <= call)
        *PUSH(lowering->arena, *calls) = (Kernel){0};
    routine->lower(routine, lowering->arena, lowering->builder, arguments, lowering->values + call + 1,
                   &calls->items[call]);
}

Value *graph_lower_onto(Arena *arena, const Graph *graph, TapeBuilder *builder, const Value *inputs,
                        const Node *outputs, int count, CallKernels *calls) {
    const int *uses = graph_count_uses(arena, graph, outputs, count);
    Lowering lowering = {arena,
                         graph,
                         builder,
                         inputs,
                         calls,
                         .values = RESERVE(arena, Value, graph->nodes.count),
                         .fused = find_fused(arena, graph, uses)};
    for (Node node = 0; node < graph->nodes.count; node++) {
        const Op op = graph_at(graph, node).op;
        if (!uses[node] || lowering.fused[node] || op == OP_LIST || op == OP_RESULT)
            continue;
        if (op == OP_CALL)
            lower_call(&lowering, node, uses);
        else
            lowering.values[node] = lower_node(&lowering, node);
    }
    Value *results = RESERVE(arena, Value, count);
    for (int i = 0; i < count; i++)
        results[i] = lowering.values[outputs[i]];
    return results;
}

Kernel graph_lower(const Graph *graph, int inputs, const Node *outputs, int count, CallKernels *calls) {
    TapeBuilder *builder = tape_begin(graph->arena, inputs, graph->monitor);
    Value *values = RESERVE(graph->arena, Value, inputs);
    for (int i = 0; i < inputs; i++)
        values[i] = tape_input(i);
    return tape_finish(builder, graph_lower_onto(graph->arena, graph, builder, values, outputs, count, calls),
                       count);
}
