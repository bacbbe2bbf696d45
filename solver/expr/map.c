#include "expr/map.h"

#include <math.h>

#include "expr/derive.h"
#include "expr/lower.h"
#include "expr/tape.h"

typedef LIST(Node) Nodes;

/* Adds a row to a matrix: the derivatives of `node` in the first `columns` inputs. */
static void add_gradient(Graph *graph, Node node, int row, int columns, Node *scratch, Pattern *pattern,
                         Nodes *nodes) {
    graph_gradient(graph, node, columns, scratch);
    for (int column = 0; column < columns; column++) {
        if (scratch[column] == NODE_ZERO)
            continue;
        const Operation derivative = graph_at(graph, scratch[column]);
        *PUSH(graph->arena, *pattern) =
            (Entry){row, column, derivative.op == OP_CONSTANT ? derivative.value : NAN};
        *PUSH(graph->arena, *nodes) = scratch[column];
    }
}

Map *map_from_graph(Graph *graph, MapShape shape, const Node *outputs, int count) {
    Arena *arena = graph->arena;
    CallKernels calls = {0};
    Map *map = NEW(arena, Map, 1);
    *map = (Map){.shape = shape,
                 .outputs = count,
                 .evaluate = graph_lower(graph, shape.inputs, outputs, count, &calls),
                 .monitor = graph->monitor};
    if (shape.order == 0)
        return map;

    Nodes nodes = {0};
    Node *scratch = NEW(arena, Node, shape.variables);
    for (int i = 0; i < count; i++)
        *PUSH(arena, nodes) = outputs[i];
    for (int i = 0; i < count; i++)
        add_gradient(graph, outputs[i], i, shape.variables, scratch, &map->jacobian, &nodes);

    if (shape.order == 2) {
        Node weighted = NODE_ZERO, *gradient = NEW(arena, Node, shape.variables);
        for (int i = 0; i < count; i++)
            weighted = graph_add(graph, weighted,
                                 graph_multiply(graph, graph_input(graph, shape.inputs + i), outputs[i]));
        graph_gradient(graph, weighted, shape.variables, gradient);
        for (int i = 0; i < shape.variables; i++)
            add_gradient(graph, gradient[i], i, i + 1, scratch, &map->hessian, &nodes);
    }
    map->differentiate = graph_lower(graph, map_derivative_inputs(map), nodes.items, nodes.count, &calls);
    return map;
}

void map_make_dense(Arena *arena, Map *map) {
    for (int row = 0; map->shape.order > 0 && row < map->outputs; row++)
        for (int column = 0; column < map->shape.variables; column++)
            *PUSH(arena, map->jacobian) = (Entry){row, column, NAN};
    for (int row = 0; map->shape.order == 2 && row < map->shape.variables; row++)
        for (int column = 0; column <= row; column++)
            *PUSH(arena, map->hessian) = (Entry){row, column, NAN};
}

const Map *map_reverse_only(Arena *arena, const Map *map) {
    Map *copy = COPY(arena, Map, map, 1);
    copy->reverse_only = true;
    return copy;
}

const Map *map_with_curvature(Arena *arena, const Map *map, const Map *cost) {
    Map *joined = COPY(arena, Map, map, 1);
    joined->shape.order = 2;
    joined->composition = NULL;
    joined->hessian = cost->hessian;
    const int inputs = map_derivative_inputs(joined), own = map_derivative_outputs(map);
    TapeBuilder *builder = tape_begin(arena, inputs, map->monitor);
    Value *arguments = NEW(arena, Value, inputs),
          *results = NEW(arena, Value, map_derivative_outputs(joined));
    for (int i = 0; i < inputs; i++)
        arguments[i] = tape_input(i);
    const Value first = tape_call(builder, map->differentiate, arguments, map->shape.inputs, own);
    arguments[cost->shape.inputs] = arguments[inputs - 1];
    const Value second = tape_call(builder, cost->differentiate, arguments, map_derivative_inputs(cost),
                                   map_derivative_outputs(cost));
    for (int i = 0; i < map_derivative_outputs(joined); i++)
        results[i] = i < own ? first + i : second + 1 + cost->jacobian.count + i - own;
    joined->differentiate = tape_finish(builder, results, map_derivative_outputs(joined));
    return joined;
}
