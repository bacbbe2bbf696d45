/* Expressions: parsed, differentiated twice and run as a tape, which must agree with the graph. */
#include <assert.h>
#include <string.h>

#include "base/numbers.h"
#include "expr/derive.h"
#include "expr/map.h"
#include "parse/parse.h"
#include "target.h"

enum { VARIABLES = 3, ENTRIES = 1 + VARIABLES + VARIABLES * VARIABLES };

static const double ROUNDING = 1e-13, LARGEST_DOUBT = 1e-6, LARGEST_VALUE = 1e8;
static const char *const FIRST_NAMES[VARIABLES] = {"x", "y", "z"};
/* The last is the Hessian's weight. */
static const double POINTS[LANE_BLOCK][VARIABLES + 1] = {
    {0.3, 0.7, 0.2, 1}, {1.5, 2.5, 3.1, 1}, {-0.4, 0.9, -1.3, 1}, {0, 0, 0, 1},
    {1, 1, 1, 1},       {-1, 2, 0, 1},      {40, -0.01, 7, 1},    {-2.2, -0.6, -0.8, 1}};

/* Any name in lower case is one of the variables. */
static Node lookup(void *graph, const char *name) {
    return *name >= 'a' && *name <= 'z' ? graph_input(graph, *name % VARIABLES) : NO_NODE;
}

/* The value, the gradient, and the Hessian by rows. */
static void differentiate(Graph *graph, Node root, Node *entries) {
    entries[0] = root;
    graph_gradient(graph, root, VARIABLES, entries + 1);
    Node weighted[VARIABLES];
    graph_gradient(graph, graph_multiply(graph, graph_input(graph, VARIABLES), root), VARIABLES, weighted);
    for (int i = 0; i < VARIABLES; i++)
        graph_gradient(graph, weighted[i], VARIABLES, entries + 1 + (1 + i) * VARIABLES);
}

/* How far rounding can move each node's value, since a tape adds and multiplies in another order. NAN where
 * that cannot be bounded. */
static double *bound_rounding(const Graph *graph, const double *values) {
    double *doubts = NEW(graph->arena, double, graph->nodes.count);
    for (Node node = 0; node < graph->nodes.count; node++) {
        const Operation at = graph_at(graph, node);
        const double size = fabs(values[node]);
        if (at.a != NO_NODE) {
            const Node a = at.a, b = at.b == NO_NODE ? NODE_ZERO : at.b;
            doubts[node] = doubts[a] * 0 + doubts[b] * 0 +
                           ROUNDING * (at.op == OP_ADD ? fabs(values[a]) + fabs(values[b]) : size);
            for (int corner = 0; corner < 4; corner++)
                doubts[node] += fabs(op_apply(at.op, values[a] + (corner & 1 ? doubts[a] : -doubts[a]),
                                              values[b] + (corner & 2 ? doubts[b] : -doubts[b])) -
                                     values[node]);
        }
        const bool tame = size == 0 || (size < LARGEST_VALUE && size > 1 / LARGEST_VALUE);
        if (!tame || !(doubts[node] < LARGEST_DOUBT))
            doubts[node] = NAN;
    }
    return doubts;
}

/* What the tape gave in one lane, laid out as differentiate() does it. It has no upper triangle. */
static void gather(const Map *map, Rows results, int lane, double *entries) {
    entries[0] = (*results++)[lane];
    for (int i = 0; i < map->jacobian.count; i++)
        entries[1 + map->jacobian.items[i].column] = (*results++)[lane];
    for (const Entry *at = map->hessian.items;
         map->hessian.count && at < map->hessian.items + map->hessian.count; at++)
        entries[1 + (1 + at->row) * VARIABLES + at->column] = (*results++)[lane];
}

static void compare(Graph *graph, const Node *entries, const double *point, const double *taped) {
    const double *values = graph_evaluate(graph->arena, graph, point),
                 *doubts = bound_rounding(graph, values);
    for (int i = 0; i < ENTRIES; i++) {
        const int row = (i - 1) / VARIABLES - 1, column = (i - 1) % VARIABLES;
        const double doubt = doubts[entries[i]];
        if (!isnan(doubt) && (row < 0 || column <= row))
            assert(fabs(taped[i] - values[entries[i]]) <= 2 * doubt);
    }
}

bool fuzz_target(Arena *arena, const char *text, size_t size, Error *error) {
    Graph *graph = graph_create(arena);
    const Scope scope = {graph, lookup, graph, .known = NAMES(FIRST_NAMES, VARIABLES)};
    const Node root = memchr(text, '=', size) ? parse_relation(&scope, text, &(Relation){0}, error)
                                              : parse_expression(&scope, text, error);
    if (root == NO_NODE)
        return false;
    const Map *map = map_from_graph(graph, (MapShape){VARIABLES, VARIABLES, 2}, &root, 1);
    Rows inputs = rows_create(arena, VARIABLES + 1, LANE_BLOCK),
         results = rows_create(arena, map_derivative_outputs(map), LANE_BLOCK);
    for (int i = 0; i <= VARIABLES; i++)
        for (int lane = 0; lane < LANE_BLOCK; lane++)
            inputs[i][lane] = POINTS[lane][i];
    kernel_run(map->differentiate, inputs, results, LANE_BLOCK);

    Node entries[ENTRIES];
    differentiate(graph, root, entries);
    for (int lane = 0; lane < LANE_BLOCK; lane++) {
        double taped[ENTRIES] = {0};
        gather(map, results, lane, taped);
        compare(graph, entries, POINTS[lane], taped);
    }
    return true;
}
