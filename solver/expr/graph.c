#include "expr/graph.h"

#include <limits.h>
#include <stdint.h>
#include <string.h>

#include "base/capacity.h"
#include "base/numbers.h"
#include "base/simd.h"

enum {
    FIRST_BUCKETS = 512,             /* a power of two, large enough to spare small graphs a rehash */
    LARGEST_MULTIPLIED_POWER = 1024, /* ten squarings, each of which doubles the rounding error */
};

static uint64_t bits_of(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

ALWAYS_INLINE bool is_same(const Operation *p, const Operation *q) {
    return p->op == q->op && p->a == q->a && p->b == q->b && p->first_input == q->first_input &&
           bits_of(p->value) == bits_of(q->value);
}

/* Nodes up to `last_other` are known to differ, which spares reading them: in a large graph, a cache miss
 * each. */
ALWAYS_INLINE Node *find_bucket(const Graph *graph, const Operation *wanted, Node last_other) {
    const uint64_t golden = 0x9e3779b97f4a7c15, bits = bits_of(wanted->value);
    uint64_t hash = (((uint64_t)(uint32_t)wanted->a << 32 | (uint32_t)wanted->b) ^ bits) * golden;
    hash = (hash ^ hash >> 32 ^ (uint64_t)wanted->first_input << 8 ^ wanted->op) * golden >> 32;
    for (;; hash++) {
        Node *bucket = &graph->buckets[hash & (uint64_t)(graph->bucket_count - 1)];
        if (*bucket == NO_NODE || (*bucket > last_other && is_same(&graph->nodes.items[*bucket], wanted)))
            return bucket;
    }
}

static void rehash(Graph *graph, int bucket_count) {
    graph->bucket_count = bucket_count;
    graph->buckets = RESERVE(graph->arena, Node, bucket_count);
    memset(graph->buckets, NO_NODE, (size_t)bucket_count * sizeof(Node));
    for (Node node = 0; node < graph->nodes.count; node++) {
        const Operation *operation = &graph->nodes.items[node];
        const Node last = max_int(operation->a, operation->b);
        if (last == NO_NODE || graph->first_users.items[last] != node)
            *find_bucket(graph, operation, node) = node;
    }
}

static Node append(Graph *graph, Operation operation) {
    if (graph->nodes.count >= MAX_GRAPH_NODES)
        arena_raise(graph->arena, ERROR_TOO_LARGE,
                    "the equations and their derivatives take more than %d operations; simplify them",
                    MAX_GRAPH_NODES);
    *PUSH(graph->arena, graph->first_users) = NO_NODE;
    *PUSH(graph->arena, graph->nodes) = operation;
    return graph->nodes.count - 1;
}

ALWAYS_INLINE Node intern(Graph *graph, Operation operation) {
    const Node last = max_int(operation.a, operation.b);
    if (last != NO_NODE) {
        const Node user = graph->first_users.items[last];
        if (user == NO_NODE) {
            const Node node = append(graph, operation);
            return graph->first_users.items[last] = node;
        }
        if (is_same(&graph->nodes.items[user], &operation))
            return user;
    }
    Node *bucket = find_bucket(graph, &operation, last);
    if (*bucket != NO_NODE)
        return *bucket;
    const Node node = *bucket = append(graph, operation);
    if (2 * ++graph->hashed > graph->bucket_count)
        rehash(graph, 4 * graph->bucket_count);
    return node;
}

static Node intern_operation(Graph *graph, Op op, Node a, Node b) {
    const int first =
        min_int(graph_at(graph, a).first_input, graph_at(graph, b == NO_NODE ? a : b).first_input);
    return intern(graph, (Operation){op, a, b, first, 0});
}

Graph *graph_create(Arena *arena) {
    Graph *graph = NEW(arena, Graph, 1);
    graph->arena = arena;
    rehash(graph, FIRST_BUCKETS);
    graph_constant(graph, 0);
    graph_constant(graph, 1);
    return graph;
}

Graph *graph_clone(Arena *arena, const Graph *source) {
    Graph *graph = NEW(arena, Graph, 1);
    graph->arena = arena;
    for (Node node = 0; node < source->nodes.count; node++) {
        *PUSH(arena, graph->nodes) = graph_at(source, node);
        *PUSH(arena, graph->first_users) = source->first_users.items[node];
    }
    graph->hashed = source->hashed;
    for (int i = 0; i < source->routines.count; i++)
        *PUSH(arena, graph->routines) = source->routines.items[i];
    rehash(graph, source->bucket_count);
    return graph;
}

Node graph_constant(Graph *graph, double value) {
    return intern(graph, (Operation){OP_CONSTANT, NO_NODE, NO_NODE, INT_MAX, value == 0 ? 0 : value});
}

Node graph_input(Graph *graph, int index) {
    return intern(graph, (Operation){OP_INPUT, NO_NODE, NO_NODE, index, 0});
}

/* A node as factor * rest. Products keep their constant outermost, where constants meet and merge. */
static double split_factor(const Graph *graph, Node *rest) {
    const Operation node = graph_at(graph, *rest);
    if (node.op == OP_CONSTANT) {
        *rest = NODE_ONE;
        return node.value;
    }
    if (node.op != OP_MUL || graph_at(graph, node.a).op != OP_CONSTANT)
        return 1;
    *rest = node.b;
    return graph_at(graph, node.a).value;
}

static Node multiply(Graph *graph, Node a, Node b) {
    if (a == NODE_ZERO || b == NODE_ZERO)
        return NODE_ZERO;
    if (a == NODE_ONE || b == NODE_ONE)
        return a == NODE_ONE ? b : a;
    const double factor = split_factor(graph, &a) * split_factor(graph, &b);
    if (a == NODE_ONE && b == NODE_ONE)
        return graph_constant(graph, factor);
    const Node rest = a == NODE_ONE   ? b
                      : b == NODE_ONE ? a
                                      : intern_operation(graph, OP_MUL, min_int(a, b), max_int(a, b));
    return factor == 1 ? rest : intern_operation(graph, OP_MUL, graph_constant(graph, factor), rest);
}

static Node add(Graph *graph, Node a, Node b) {
    if (a == NODE_ZERO || b == NODE_ZERO)
        return a == NODE_ZERO ? b : a;
    Node a_rest = a, b_rest = b;
    const double factor = split_factor(graph, &a_rest) + split_factor(graph, &b_rest);
    if (a_rest == b_rest)
        return graph_scale(graph, factor, a_rest);
    return intern_operation(graph, OP_ADD, min_int(a, b), max_int(a, b));
}

static Node whole_power(Graph *graph, Node base, int exponent) {
    if (exponent < 0)
        return graph_apply(graph, OP_DIV, NODE_ONE, whole_power(graph, base, -exponent));
    Node power = NODE_ONE;
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2)
            power = graph_multiply(graph, power, base);
        if (exponent > 1)
            base = graph_multiply(graph, base, base);
    }
    return power;
}

/* pow() is slow, so most powers become products, roots or exponentials. */
static Node power(Graph *graph, Node base, Node exponent) {
    const Operation a = graph_at(graph, base), b = graph_at(graph, exponent);
    const bool whole = b.op == OP_CONSTANT && b.value == rint(b.value);
    if (whole && fabs(b.value) <= LARGEST_MULTIPLIED_POWER)
        return whole_power(graph, base, (int)b.value);
    if (b.op == OP_CONSTANT && b.value == 0.5)
        return graph_call(graph, OP_SQRT, base);
    if ((b.op == OP_CONSTANT && !whole) || (a.op == OP_CONSTANT && a.value > 0))
        return graph_call(graph, OP_EXP, graph_multiply(graph, exponent, graph_call(graph, OP_LOG, base)));
    return intern_operation(graph, OP_POW, base, exponent);
}

/* Whether a weight may come from a branch of a selection. Every term of a sum must, so the last one tells. */
static bool is_gated(const Graph *graph, Node weight) {
    Operation at = graph_at(graph, weight);
    while (at.op == OP_ADD || (at.op == OP_MUL && graph_at(graph, at.a).op == OP_CONSTANT))
        at = graph_at(graph, at.b);
    return at.op == OP_GATE;
}

static Node gate(Graph *graph, Node a, Node b) {
    const Operation right = graph_at(graph, b);
    if (graph_at(graph, a).op == OP_CONSTANT || b == NODE_ZERO ||
        (right.op == OP_CONSTANT && isfinite(right.value) && is_gated(graph, a)))
        return multiply(graph, a, b);
    return intern_operation(graph, OP_GATE, a, b);
}

Node graph_weigh(Graph *graph, Node weight, Node partial) {
    return is_gated(graph, weight) ? gate(graph, weight, partial) : multiply(graph, weight, partial);
}

Node graph_select(Graph *graph, Node condition, Node p, Node q) {
    if (p == q)
        return p;
    return add(graph, gate(graph, condition, p), gate(graph, graph_subtract(graph, NODE_ONE, condition), q));
}

Node graph_apply(Graph *graph, Op op, Node a, Node b) {
    const Operation left = graph_at(graph, a), right = graph_at(graph, b == NO_NODE ? NODE_ZERO : b);
    if (left.op == OP_CONSTANT && right.op == OP_CONSTANT)
        return graph_constant(graph, op_apply(op, left.value, right.value));
    switch (op) {
    case OP_ADD:
        return add(graph, a, b);
    case OP_SUB:
        return add(graph, a, graph_scale(graph, -1, b));
    case OP_NEG:
        return graph_scale(graph, -1, a);
    case OP_MUL:
        return multiply(graph, a, b);
    case OP_DIV:
        if (right.op == OP_CONSTANT)
            return graph_scale(graph, 1 / right.value, a);
        return a == NODE_ZERO ? NODE_ZERO : intern_operation(graph, op, a, b);
    case OP_GATE:
        return gate(graph, a, b);
    case OP_POW:
        return power(graph, a, b);
    default:
        return intern_operation(graph, op, a, b);
    }
}

void routine_evaluate(Arena *arena, const Routine *routine, const double *arguments, double *results) {
    const ArenaMark mark = arena_mark(arena);
    TapeBuilder *builder = tape_begin(arena, 0, NULL);
    Value *constants = RESERVE(arena, Value, routine->arguments),
          *values = RESERVE(arena, Value, routine->results);
    for (int i = 0; i < routine->arguments; i++)
        constants[i] = tape_constant(builder, arguments[i]);
    for (int i = 0; i < routine->results; i++)
        values[i] = VALUE_ONE;
    routine->lower(routine, arena, builder, constants, values, &(Kernel){0});
    const Rows rows = rows_create(arena, routine->results, LANE_BLOCK);
    kernel_run(tape_finish(builder, values, routine->results), NULL, rows, LANE_BLOCK);
    for (int i = 0; i < routine->results; i++)
        results[i] = rows[i][0];
    arena_rewind(arena, mark);
}

static void fold_call(Graph *graph, const Routine *routine, const Node *arguments, Node *results) {
    double *values = RESERVE(graph->arena, double, routine->results + routine->arguments);
    for (int i = 0; i < routine->arguments; i++)
        values[routine->results + i] = graph_at(graph, arguments[i]).value;
    routine_evaluate(graph->arena, routine, values + routine->results, values);
    for (int i = 0; i < routine->results; i++)
        results[i] = graph_constant(graph, values[i]);
}

static int number_routine(Graph *graph, const Routine *routine) {
    for (int i = 0; i < graph->routines.count; i++)
        if (graph->routines.items[i] == routine)
            return i;
    *PUSH(graph->arena, graph->routines) = routine;
    return graph->routines.count - 1;
}

void graph_invoke(Graph *graph, const Routine *routine, const Node *arguments, Node *results) {
    int first = INT_MAX;
    for (int i = 0; i < routine->arguments; i++)
        first = min_int(first, graph_at(graph, arguments[i]).first_input);
    if (first == INT_MAX) {
        fold_call(graph, routine, arguments, results);
        return;
    }
    Node list = NO_NODE;
    for (int i = 0; i < routine->arguments; i++)
        list = intern_operation(graph, OP_LIST, arguments[i], list);
    const Node call =
        intern(graph, (Operation){OP_CALL, list, NO_NODE, first, number_routine(graph, routine)});
    for (int i = 0; i < routine->results; i++)
        results[i] = intern(graph, (Operation){OP_RESULT, call, NO_NODE, first, i});
}

Node *graph_arguments(Arena *arena, const Graph *graph, Node call) {
    int count = graph_routine(graph, call)->arguments;
    Node *arguments = RESERVE(arena, Node, count);
    for (Node list = graph_at(graph, call).a; list != NO_NODE; list = graph_at(graph, list).b)
        arguments[--count] = graph_at(graph, list).a;
    return arguments;
}

double graph_work(const Graph *graph) {
    double work = graph->nodes.count;
    for (int i = 0; i < graph->routines.count; i++)
        work += graph->routines.items[i]->work;
    return work;
}

static void copy_call(Graph *graph, const Graph *source, Node call, const Routine *routine, Node *copies) {
    Node *arguments = graph_arguments(graph->arena, source, call);
    for (int i = 0; i < routine->arguments; i++)
        arguments[i] = copies[arguments[i]];
    graph_invoke(graph, routine, arguments, copies + call + 1);
}

void graph_copy_node(Graph *graph, const Graph *source, Node node, Node *copies) {
    const Operation from = graph_at(source, node);
    if (from.op == OP_CONSTANT)
        copies[node] = graph_constant(graph, from.value);
    else if (from.op == OP_CALL)
        copy_call(graph, source, node, graph_routine(source, node), copies);
    else if (from.op != OP_LIST && from.op != OP_RESULT)
        copies[node] =
            graph_apply(graph, from.op, copies[from.a], from.b == NO_NODE ? NO_NODE : copies[from.b]);
}

static Node rounded(Graph *graph, Op op, Node a, Node b, double width) {
    const Node gap = op == OP_ABS ? a : graph_subtract(graph, a, b);
    const Node squares =
        graph_add(graph, graph_multiply(graph, gap, gap), graph_constant(graph, width * width));
    const Node magnitude = graph_call(graph, OP_SQRT, squares);
    if (op == OP_ABS)
        return magnitude;
    return graph_scale(graph, 0.5,
                       graph_apply(graph, op == OP_MAX ? OP_ADD : OP_SUB, graph_add(graph, a, b), magnitude));
}

void graph_copy_rounded(Graph *graph, const Graph *source, Node node, double width, Node *copies) {
    const Operation from = graph_at(source, node);
    const Routine *routine = from.op == OP_CALL ? graph_routine(source, node) : NULL;
    if (from.op == OP_INPUT)
        copies[node] = graph_input(graph, from.first_input);
    else if (width == 0)
        graph_copy_node(graph, source, node, copies);
    else if (routine)
        copy_call(graph, source, node, routine->kinks->rounded(routine, graph->arena, width), copies);
    else
        copies[node] =
            rounded(graph, from.op, copies[from.a], from.b == NO_NODE ? NO_NODE : copies[from.b], width);
}

int *graph_count_uses(Arena *arena, const Graph *graph, const Node *roots, int count) {
    int *uses = NEW(arena, int, graph->nodes.count);
    for (int i = 0; i < count; i++)
        uses[roots[i]]++;
    for (Node node = graph->nodes.count - 1; node >= 0; node--) {
        const Operation operation = graph_at(graph, node);
        if (uses[node] && operation.a != NO_NODE)
            uses[operation.a]++;
        if (uses[node] && operation.b != NO_NODE)
            uses[operation.b]++;
    }
    return uses;
}

void graph_import(Graph *graph, const Graph *source, const Node *nodes, int count, const Node *inputs,
                  Node *copies) {
    const int *uses = graph_count_uses(graph->arena, source, nodes, count);
    Node *copy = RESERVE(graph->arena, Node, source->nodes.count);
    for (Node node = 0, end = source->nodes.count; node < end; node++) {
        const Operation from = graph_at(source, node);
        if (!uses[node])
            continue;
        if (from.op == OP_INPUT)
            copy[node] = inputs[from.first_input];
        else
            graph_copy_node(graph, source, node, copy);
    }
    for (int i = 0; i < count; i++)
        copies[i] = copy[nodes[i]];
}

bool *graph_dependents(Arena *arena, const Graph *graph, const bool *inputs) {
    bool *depends = RESERVE(arena, bool, graph->nodes.count);
    for (Node node = 0; node < graph->nodes.count; node++) {
        const Operation at = graph_at(graph, node);
        depends[node] = at.op == OP_INPUT
                            ? inputs[at.first_input]
                            : (at.a != NO_NODE && depends[at.a]) || (at.b != NO_NODE && depends[at.b]);
    }
    return depends;
}

static int degree_of_call(const Graph *graph, Operation call, const int *degrees) {
    Node others = call.a;
    for (int i = 0; i < graph->routines.items[(int)call.value]->linear; i++)
        others = graph_at(graph, others).b;
    return others != NO_NODE && degrees[others] > 0 ? DEGREE_HIGHER : degrees[call.a];
}

/* Differences, negations and whole powers were rewritten as sums and products. */
static int degree_of(const Graph *graph, Operation operation, const int *degrees) {
    const int a = operation.a == NO_NODE ? 0 : degrees[operation.a],
              b = operation.b == NO_NODE ? 0 : degrees[operation.b];
    if (a + b == 0)
        return 0;
    switch (operation.op) {
    case OP_DEFINED:
        return 0;
    case OP_CALL:
        return degree_of_call(graph, operation, degrees);
    case OP_LIST:
    case OP_RESULT:
    case OP_ADD:
        return max_int(a, b);
    case OP_MUL:
    case OP_GATE:
        return min_int(a + b, DEGREE_HIGHER);
    case OP_DIV:
        return b == 0 ? a : DEGREE_HIGHER;
    default:
        return DEGREE_HIGHER;
    }
}

void graph_find_degrees(const Graph *graph, int first, int end, int *degrees) {
    for (Node i = 0; i < graph->nodes.count; i++) {
        const Operation operation = graph_at(graph, i);
        degrees[i] = operation.op == OP_INPUT ? operation.first_input >= first && operation.first_input < end
                                              : degree_of(graph, operation, degrees);
    }
}

static const double *argument_values(Arena *arena, const Graph *graph, Node call, const double *values) {
    const int count = graph_routine(graph, call)->arguments;
    const Node *nodes = graph_arguments(arena, graph, call);
    double *arguments = RESERVE(arena, double, count);
    for (int i = 0; i < count; i++)
        arguments[i] = values[nodes[i]];
    return arguments;
}

double graph_kink_distance(const Graph *graph, Node node, const double *values, Arena *arena) {
    const Operation at = graph_at(graph, node);
    if (at.op != OP_CALL)
        return fabs(values[at.a] - (at.op == OP_ABS ? 0 : values[at.b]));
    const Routine *routine = graph_routine(graph, node);
    return routine->kinks->distance(routine, arena, argument_values(arena, graph, node, values),
                                    values + node + 1);
}

double *graph_evaluate(Arena *arena, const Graph *graph, const double *inputs) {
    double *values = NEW(arena, double, graph->nodes.count);
    for (Node node = 0; node < graph->nodes.count; node++) {
        const Operation at = graph_at(graph, node);
        const double a = at.a == NO_NODE ? 0 : values[at.a], b = at.b == NO_NODE ? 0 : values[at.b];
        if (at.op == OP_CALL)
            routine_evaluate(arena, graph_routine(graph, node), argument_values(arena, graph, node, values),
                             values + node + 1);
        if (at.op == OP_CALL || at.op == OP_LIST) /* finite if the arguments are */
            values[node] = 0 * a + 0 * b;
        else if (at.op != OP_RESULT)
            values[node] = at.op == OP_CONSTANT ? at.value
                           : at.op == OP_INPUT  ? inputs[at.first_input]
                                                : op_apply(at.op, a, b);
    }
    return values;
}
