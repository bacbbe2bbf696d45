/* The routine's results are all the partial derivatives, so one search for the cell serves a value, its
 * gradient and its Hessian. A tape computes them only up to the order that it uses. */
#include "table/call.h"

typedef struct {
    Routine routine;
    Lookup lookups[3]; /* by order */
} TableRoutine;

int partials_order(const Routine *routine, const Value *results) {
    int order = 0;
    for (int i = 1; i < routine->results; i++)
        order = results[i] == VALUE_ZERO ? order : i <= routine->arguments ? 1 : 2;
    return order;
}

static void lower(const Routine *routine, Arena *arena, TapeBuilder *builder, const Value *arguments,
                  Value *results, Kernel *kernel) {
    (void)arena, (void)kernel;
    const int n = routine->arguments, order = partials_order(routine, results);
    const Kernel run = {SIMD_SELECT(lookup_run), (void *)&((const TableRoutine *)routine)->lookups[order]};
    const int count = lookup_results(n, order);
    const Value first = tape_call(builder, run, arguments, n, count);
    for (int i = 0; i < count; i++)
        results[i] = first + i;
}

void partials_pull_back(const Routine *routine, Graph *graph, Node call, const Node *weights, bool straight,
                        Node *adjoints) {
    const int n = routine->arguments;
    for (int i = 1 + n; i < routine->results; i++)
        if (weights[i] != NODE_ZERO)
            arena_raise(graph->arena, ERROR_INVALID,
                        "this needs the third derivative of a table or a learned function, and it has two");
    for (int a = 0; a < n; a++) {
        adjoints[a] = graph_weigh(graph, weights[0], call + 2 + a);
        for (int b = 0; b < n; b++)
            if (b != a || !straight)
                adjoints[a] =
                    graph_add(graph, adjoints[a],
                              graph_weigh(graph, weights[1 + b], call + 1 + lookup_second(n, a, b)));
    }
}

static void pull_back(const Routine *routine, Graph *graph, Node call, const Node *arguments,
                      const Node *weights, Node *adjoints) {
    (void)arguments;
    const Lookup *lookup = ((const TableRoutine *)routine)->lookups;
    const bool straight = lookup->table->interpolation == INTERPOLATION_LINEAR && lookup->rounding == 0;
    if (routine->results > 1)
        partials_pull_back(routine, graph, call, weights, straight, adjoints);
}

static const Routine *create(Arena *arena, const LookupTable *table, double rounding);

/* Widths are in cells. */
static double distance_to_corners(const Routine *routine, Arena *arena, const double *arguments,
                                  const double *results) {
    (void)routine, (void)arena, (void)arguments, (void)results;
    return 1;
}

static const Routine *rounded(const Routine *routine, Arena *arena, double width) {
    return create(arena, ((const TableRoutine *)routine)->lookups->table, width);
}

static const Routine *create(Arena *arena, const LookupTable *table, double rounding) {
    static const RoutineKinks CORNERS = {distance_to_corners, rounded};
    const int n = table->dimensions,
              order = table->interpolation == INTERPOLATION_ZERO && rounding == 0 ? 0 : 2;
    const bool kinked = table->interpolation == INTERPOLATION_LINEAR && rounding == 0;
    const TableRoutine own = {{.arguments = n,
                               .results = lookup_results(n, order),
                               .failure = "a table overflows",
                               .lower = lower,
                               .pull_back = pull_back,
                               .kinks = kinked ? &CORNERS : NULL},
                              {{table, 0, rounding}, {table, 1, rounding}, {table, 2, rounding}}};
    return &COPY(arena, TableRoutine, &own, 1)->routine;
}

static Node invoke(Graph *graph, const Routine *routine, const Node *arguments) {
    Node results[MOST_PARTIALS];
    graph_invoke(graph, routine, arguments, results);
    return results[0];
}

Node table_call(Graph *graph, const LookupTable *table, const Node *arguments) {
    return invoke(graph, create(graph->arena, table, 0), arguments);
}

Node table_call_spread(Graph *graph, const LookupTable *held, const Node *arguments, const double *spreads) {
    LookupTable *table = COPY(graph->arena, LookupTable, held, 1);
    double greatest = 0;
    for (int a = 0; a < table->dimensions; a++) {
        axis_spread(graph->arena, &table->axes[a], spreads[a]);
        greatest = greater(spreads[a], greatest);
    }
    return invoke(graph, create(graph->arena, table, greatest), arguments);
}

static Node build(const Function *function, Graph *graph, const Node *arguments, Error *error) {
    (void)error;
    return invoke(graph, function->context, arguments);
}

Function table_function(Arena *arena, const char *name, const LookupTable *table) {
    return (Function){name, table->dimensions, build, (void *)create(arena, table, 0)};
}

const Lookup *table_called(const Graph *graph, Node call) {
    const Routine *routine = graph_at(graph, call).op == OP_CALL ? graph_routine(graph, call) : NULL;
    return routine && routine->lower == lower ? ((const TableRoutine *)routine)->lookups : NULL;
}

const Lookup *table_of_kernel(Kernel kernel) {
    const Lookup *lookup = kernel.run == SIMD_SELECT(lookup_run) ? kernel.context : NULL;
    return lookup && lookup->order == 0 ? lookup : NULL;
}
