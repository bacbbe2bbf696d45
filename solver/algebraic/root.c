#include "algebraic/root.h"

#include <math.h>
#include <string.h>

#include "algebraic/root_tracking.h"
#include "expr/derive.h"

typedef struct {
    Routine routine;
    EquationBlock block;
    Node *adjoints; /* per argument, the derivative of -y'g; the block's graph has y as further inputs */
} Root;

static void lower(const Routine *routine, Arena *arena, TapeBuilder *builder, const Value *arguments,
                  Value *results, Kernel *kernel) {
    double *constants = RESERVE(arena, double, routine->arguments);
    Value *rows = RESERVE(arena, Value, routine->arguments);
    int count = 0;
    for (int i = 0; i < routine->arguments; i++)
        if (isnan(constants[i] = tape_constant_of(builder, arguments[i])))
            rows[count++] = arguments[i];
    if (!kernel->run)
        *kernel = root_tracking_create(arena, &((const Root *)routine)->block,
                                       (BlockArguments){constants, count, tape_monitor(builder)});
    const Value first = tape_call(builder, *kernel, rows, count, routine->results);
    for (int i = 0; i < routine->results; i++)
        results[i] = first + i;
}

/* With J'y = weights, the arguments' adjoints are those of -y'g. For one unknown, a slope of 0 gives a
 * derivative of 0, as sqrt() has at 0. */
static void pull_back(const Routine *routine, Graph *graph, Node call, const Node *arguments,
                      const Node *weights, Node *adjoints) {
    const Root *root = (const Root *)routine;
    const EquationBlock *block = &root->block;
    Node *inputs = RESERVE(graph->arena, Node, 2 * block->size + block->arguments),
         *y = inputs + block->size + block->arguments,
         *entries = RESERVE(graph->arena, Node, block->pattern.count);
    for (int i = 0; i < block->size; i++)
        inputs[i] = call + 1 + i;
    memcpy(inputs + block->size, arguments, (size_t)block->arguments * sizeof *inputs);
    graph_import(graph, block->graph, block->nodes + block->size, block->pattern.count, inputs, entries);
    if (block->size == 1)
        *y = graph_multiply(graph, *weights, graph_call(graph, OP_RECIPROCAL, *entries));
    else
        linear_system_solve(block->jacobian, graph, entries, weights, true, y);
    graph_import(graph, block->graph, root->adjoints, block->arguments, inputs, adjoints);
}

static Node *find_adjoints(Arena *arena, EquationBlock block) {
    const int inputs = block.size + block.arguments;
    Node weighted = NODE_ZERO, *gradient = RESERVE(arena, Node, inputs);
    for (int i = 0; i < block.size; i++)
        weighted =
            graph_subtract(block.graph, weighted,
                           graph_multiply(block.graph, graph_input(block.graph, inputs + i), block.nodes[i]));
    graph_gradient(block.graph, weighted, inputs, gradient);
    return gradient + block.size;
}

/* Running error analysis (Higham, 2002, section 3.3): each operation rounds its result, and passes on its
 * operands' errors. The arguments are the same in each iteration, so their own errors do not count. */
static void bound_rounding(Arena *arena, EquationBlock block, Node *bounds) {
    Graph *graph = block.graph;
    const int count = graph->nodes.count, *uses = graph_count_uses(arena, graph, block.nodes, block.size);
    Node *errors = NEW(arena, Node, count);
    for (Node node = 0; node < count; node++) {
        const Operation at = graph_at(graph, node);
        if (!uses[node] || at.first_input >= block.size)
            continue;
        errors[node] = graph_call(graph, OP_ABS, node);
        const Node operands[] = {at.a, at.b};
        for (int i = 0; i < 2; i++)
            if (operands[i] != NO_NODE && errors[operands[i]] != NODE_ZERO) {
                const Node gain = graph_call(graph, OP_ABS, graph_partial(graph, node, i == 0));
                errors[node] =
                    graph_add(graph, errors[node], graph_multiply(graph, gain, errors[operands[i]]));
            }
    }
    for (int i = 0; i < block.size; i++)
        bounds[i] = errors[block.nodes[i]];
}

static double find_orientation(Arena *arena, const EquationBlock *block, const double *start,
                               double *solution) {
    const ArenaMark mark = arena_mark(arena);
    double orientation = 0, *constants = RESERVE(arena, double, block->arguments);
    for (int i = 0; i < block->arguments; i++)
        constants[i] = isnan(start[i]) ? INFINITY : start[i];
    const FoundRoots found = {rows_create(arena, block->size, 1), rows_create(arena, block->size, 1),
                              &orientation};
    root_search_run(root_search_create(arena, block, (BlockArguments){constants, 0, NULL}), NULL,
                    (const int[]){0}, 1, found);
    row_copy(solution, found.values[0], (size_t)block->size);
    arena_rewind(arena, mark);
    return orientation;
}

const Routine *root_create(Arena *arena, EquationBlock block, const double *start, double *solution) {
    const int own = block.size + block.pattern.count;
    block.nodes = memcpy(RESERVE(arena, Node, own + block.size), block.nodes, (size_t)own * sizeof(Node));
    bound_rounding(arena, block, block.nodes + own);
    block.orientation = find_orientation(arena, &block, start, solution);
    Root *root = NEW(arena, Root, 1);
    *root = (Root){.block = block, .adjoints = find_adjoints(arena, block)};
    root->routine =
        (Routine){.arguments = block.arguments,
                  .results = block.size,
                  .work = 2 * (block.graph->nodes.count + linear_system_work(block.jacobian)),
                  .failure = "its equations have no solution there, or none that its guess leads to",
                  .lower = lower,
                  .pull_back = pull_back};
    return &root->routine;
}
