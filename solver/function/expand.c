#include "function/expand.h"

#include "base/capacity.h"
#include "function/network_call.h"
#include "network/network_graph.h"
#include "table/call.h"

/* Weights up to which a network is quicker as an expression than as a call of its own passes. */
enum { MOST_EXPANDED = 100 };

struct Expansion {
    const LearnedFunction *function;
    const Routine *routine; /* of a large network whose weights are constant */
    /* Of a variable table: per axis and knot, the table along that axis that is 1 there and 0 at the others.
     */
    const LookupTable **bases[MAX_TABLE_AXES];
};

static int free_knots(const Axis *axis) {
    return axis->count - axis->periodic;
}

static const LookupTable **create_bases(Arena *arena, const LookupTable *table, int along) {
    const Axis *axis = &table->axes[along];
    const LookupTable **bases = RESERVE(arena, const LookupTable *, axis->count);
    for (int i = 0; i < free_knots(axis); i++) {
        double *values = NEW(arena, double, axis->count);
        values[i] = values[axis->periodic && i == 0 ? axis->count - 1 : i] = 1;
        const TableSpec spec = {1,      {axis->knots},       {axis->count}, {axis->periodic},
                                values, table->interpolation};
        bases[i] = table_build(arena, &spec, &(Error){0});
    }
    return bases;
}

const Expansion *expansion_create(Arena *arena, const LearnedFunction *function) {
    Expansion *expansion = NEW(arena, Expansion, 1);
    expansion->function = function;
    for (int a = 0; function->table && function->variable && a < function->table->dimensions; a++)
        expansion->bases[a] = create_bases(arena, function->table, a);
    if (!function->table && !function->variable && learned_weight_count(function) > MOST_EXPANDED)
        expansion->routine = network_routine(arena, &function->network);
    return expansion;
}

/* A table is linear in its values, along one axis after another. */
static Node weigh_values(const Expansion *expansion, Graph *graph, const Node *arguments,
                         const Node *values) {
    const LookupTable *table = expansion->function->table;
    int count = table_point_count(table);
    Node *sums = COPY(graph->arena, Node, values, count);
    for (int a = table->dimensions - 1; a >= 0; a--) {
        const Axis *axis = &table->axes[a];
        Node *shares = RESERVE(graph->arena, Node, axis->count);
        for (int i = 0; i < free_knots(axis); i++)
            shares[i] = table_call(graph, expansion->bases[a][i], &arguments[a]);
        count /= axis->count;
        for (int line = 0; line < count; line++) {
            Node sum = NODE_ZERO;
            for (int i = 0; i < free_knots(axis); i++)
                sum = graph_add(graph, sum, graph_multiply(graph, sums[line * axis->count + i], shares[i]));
            sums[line] = sum;
        }
    }
    return sums[0];
}

static Node weigh_layers(const LearnedFunction *function, Graph *graph, const Node *arguments,
                         const Node *numbers) {
    const int n = learned_arguments(function);
    const Node *offsets = numbers + learned_weight_count(function), *scales = offsets + n,
               *output = scales + n;
    Node z[MAX_FUNCTION_ARGUMENTS], result;
    for (int i = 0; i < n; i++)
        z[i] = graph_multiply(graph, graph_apply(graph, OP_DIV, NODE_ONE, scales[i]),
                              graph_subtract(graph, arguments[i], offsets[i]));
    Network unscaled = function->network;
    unscaled.input_offset = unscaled.input_scale = unscaled.output_offset = unscaled.output_scale = NULL;
    network_expand(&unscaled, graph, z, numbers, 0, 1, &result);
    return graph_add(graph, output[0], graph_multiply(graph, output[1], result));
}

Node expansion_call(const Expansion *expansion, Graph *graph, const Node *arguments, const Node *numbers) {
    const LearnedFunction *function = expansion->function;
    if (function->variable)
        return function->table ? weigh_values(expansion, graph, arguments, numbers)
                               : weigh_layers(function, graph, arguments, numbers);
    if (function->table)
        return table_call(graph, function->table, arguments);
    Node *results = RESERVE(graph->arena, Node, expansion->routine ? expansion->routine->results : 1);
    if (expansion->routine)
        graph_invoke(graph, expansion->routine, arguments, results);
    else
        network_expand(&function->network, graph, arguments, NULL, 0, 1, results);
    return results[0];
}
