#include "function/curve.h"

#include "base/capacity.h"
#include "expr/map.h"
#include "function/expand.h"

/* Its inputs are those weights, and then the arguments. */
static const Map *compile_alone(Arena *arena, const LearnedFunction *function, const double *numbers,
                                int weights, const Monitor *monitor) {
    const int n = learned_arguments(function), count = learned_number_count(function);
    LearnedFunction *own = COPY(arena, LearnedFunction, function, 1);
    own->variable = weights > 0;
    Graph *graph = graph_create(arena);
    graph->monitor = monitor;
    Node *nodes = RESERVE(arena, Node, count), arguments[MAX_FUNCTION_ARGUMENTS];
    for (int i = 0; own->variable && i < count; i++)
        nodes[i] = i < weights ? graph_input(graph, i) : graph_constant(graph, numbers[i]);
    for (int i = 0; i < n; i++)
        arguments[i] = graph_input(graph, weights + i);
    const Node value = expansion_call(expansion_create(arena, own), graph, arguments, nodes);
    return map_from_graph(graph, (MapShape){weights + n, weights, 1}, &value, 1);
}

DenseMatrix curve_evaluate(Arena *arena, const LearnedFunction *function, DenseMatrix points, int weights,
                           const Monitor *monitor) {
    const DenseMatrix result = matrix_create(arena, points.rows, 1 + weights);
    const ArenaMark mark = arena_mark(arena);
    const double *numbers = learned_numbers(arena, function);
    const Map *map = compile_alone(arena, function, numbers, weights, monitor);
    const Rows inputs = rows_create(arena, map->shape.inputs, TILE),
               outputs = rows_create(arena, map_derivative_outputs(map), TILE);
    for (int i = 0; i < weights; i++)
        row_fill(inputs[i], TILE, numbers[i]);
    for (int first = 0; first < points.rows; first += TILE) {
        const int used = min_int(TILE, points.rows - first);
        for (int k = 0; k < used; k++)
            for (int i = 0; i < points.columns; i++)
                inputs[weights + i][k] = matrix_row(points, first + k)[i];
        kernel_run(map->differentiate, inputs, outputs, round_up(used, LANE_BLOCK));
        for (int k = 0; k < used; k++) {
            double *row = matrix_row(result, first + k);
            row[0] = outputs[0][k];
            for (int i = 0; i < map->jacobian.count; i++)
                row[1 + map->jacobian.items[i].column] = outputs[1 + i][k];
        }
    }
    arena_rewind(arena, mark);
    return result;
}
