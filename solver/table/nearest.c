#include "table/nearest.h"

typedef struct {
    Routine routine;
    const Axis *axis;
} NearestRoutine;

static double half_cell(const Axis *axis, int cell) {
    const int cells = axis->count - 1;
    cell = axis->periodic ? (cell + cells) % cells : max_int(0, min_int(cell, cells - 1));
    return (axis->knots[cell + 1] - axis->knots[cell]) / 2;
}

static void run(void *context, Rows points, Rows results, int lanes) {
    const Axis *axis = context;
    for (int k = 0; k < lanes; k++) {
        const double x = axis_wrap(axis, points[0][k]);
        const int cell = axis_cell(axis, x), knot = cell + (x - axis->knots[cell] > half_cell(axis, cell));
        results[0][k] = axis->knots[knot] + (points[0][k] - x);
        results[1][k] = half_cell(axis, knot - 1);
        results[2][k] = half_cell(axis, knot);
    }
}

static void lower(const Routine *routine, Arena *arena, TapeBuilder *builder, const Value *arguments,
                  Value *results, Kernel *kernel) {
    (void)arena, (void)kernel;
    const Kernel own = {run, (void *)((const NearestRoutine *)routine)->axis};
    const Value first = tape_call(builder, own, arguments, 1, routine->results);
    for (int i = 0; i < routine->results; i++)
        results[i] = first + i;
}

static bool is_same(const Axis *a, const Axis *b) {
    return a->count == b->count && a->periodic == b->periodic &&
           memcmp(a->knots, b->knots, (size_t)a->count * sizeof *a->knots) == 0;
}

/* Tables with the same knots share one, and so are seen to jump together. */
static const Routine *routine_for(const Graph *graph, const Axis *axis) {
    for (int i = 0; i < graph->routines.count; i++) {
        const Routine *known = graph->routines.items[i];
        if (known->lower == lower && is_same(((const NearestRoutine *)known)->axis, axis))
            return known;
    }
    const NearestRoutine own = {{.arguments = 1, .results = 3, .failure = "it overflows", .lower = lower},
                                axis};
    return &COPY(graph->arena, NearestRoutine, &own, 1)->routine;
}

NearestKnot table_nearest_knot(Graph *graph, const Axis *axis, Node point) {
    Node results[3];
    graph_invoke(graph, routine_for(graph, axis), &point, results);
    return (NearestKnot){results[0], results[1], results[2]};
}
