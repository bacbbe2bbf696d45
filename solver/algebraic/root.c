#include "algebraic/root.h"

#include <math.h>
#include <string.h>

#include "algebraic/root_tracking.h"
#include "base/numbers.h"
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

static Node add_error(Graph *graph, Node sum, Node slope, Node error) {
    return graph_add(graph, sum, graph_multiply(graph, graph_call(graph, OP_ABS, slope), error));
}

/* What a routine's result, such as a table's value, takes over from the errors of its arguments. */
static Node error_through_call(Arena *arena, Graph *graph, Node result, const Node *errors) {
    const Node call = graph_at(graph, result).a, *arguments = graph_arguments(arena, graph, call);
    const Routine *routine = graph_routine(graph, call);
    Node *weights = NEW(arena, Node, routine->results), *slopes = NEW(arena, Node, routine->arguments);
    weights[result - call - 1] = NODE_ONE;
    if (routine->pull_back)
        routine->pull_back(routine, graph, call, arguments, weights, slopes);
    Node sum = NODE_ZERO;
    for (int i = 0; i < routine->arguments; i++)
        sum = add_error(graph, sum, slopes[i], errors[arguments[i]]);
    return sum;
}

static Node error_through_operation(Graph *graph, Node node, const Node *errors) {
    const Node operands[] = {graph_at(graph, node).a, graph_at(graph, node).b};
    Node sum = NODE_ZERO;
    for (int i = 0; i < 2; i++)
        if (operands[i] != NO_NODE && errors[operands[i]] != NODE_ZERO)
            sum = add_error(graph, sum, graph_partial(graph, node, i == 0), errors[operands[i]]);
    return sum;
}

/* Running error analysis (Higham, 2002, section 3.3): each operation rounds its result, and passes on its
 * operands' errors. The arguments are the same in each iteration, so their own errors do not count. */
static void bound_rounding(Arena *arena, EquationBlock block, Node *bounds) {
    Graph *graph = block.graph;
    const int count = graph->nodes.count, *uses = graph_count_uses(arena, graph, block.nodes, block.size);
    Node *errors = NEW(arena, Node, count);
    for (Node node = 0; node < count; node++) {
        const Operation at = graph_at(graph, node);
        if (!uses[node] || at.first_input >= block.size || at.op == OP_LIST || at.op == OP_CALL)
            continue;
        const Node inherited = at.op == OP_RESULT ? error_through_call(arena, graph, node, errors)
                                                  : error_through_operation(graph, node, errors);
        errors[node] = graph_add(graph, graph_call(graph, OP_ABS, node), inherited);
    }
    for (int i = 0; i < block.size; i++)
        bounds[i] = errors[block.nodes[i]];
}

/* Sets the block's anchor and orientation. */
static void choose_branch(Arena *arena, EquationBlock *block, const double *start, double *solution) {
    const int n = block->size;
    double *anchor = NEW(arena, double, n + block->arguments), orientation = 0;
    for (int i = 0; i < n; i++)
        anchor[i] = block->unknowns[i].guess;
    block->anchor = anchor;
    const ArenaMark mark = arena_mark(arena);
    double *constants = RESERVE(arena, double, block->arguments),
           **rows = RESERVE(arena, double *, block->arguments);
    row_fill(constants, block->arguments, NAN);
    rows_list(rows, start, block->arguments, 1);
    const FoundRoots found = {rows_create(arena, n, 1), rows_create(arena, n, 1), &orientation};
    root_search_run(root_search_create(arena, block, (BlockArguments){constants, block->arguments, NULL}),
                    rows, (const int[]){0}, 1, found);
    row_copy(solution, found.values[0], (size_t)n);
    arena_rewind(arena, mark);
    block->orientation = orientation;
    if (isfinite(*solution)) {
        row_copy(anchor, solution, (size_t)n);
        row_copy(anchor + n, start, (size_t)block->arguments);
    }
}

static bool is_inner_kink(const EquationBlock *block, const int *uses, Node node) {
    const Op op = graph_at(block->graph, node).op;
    return uses[node] && (op_is_kink(op) || (op == OP_CALL && graph_routine(block->graph, node)->kinks));
}

static double distance_to_kinks(const Routine *routine, Arena *arena, const double *arguments,
                                const double *results) {
    const EquationBlock *block = &((const Root *)routine)->block;
    double *point = NEW(arena, double, 2 * block->size + block->arguments), distance = 0;
    row_copy(point, results, (size_t)block->size);
    row_copy(point + block->size, arguments, (size_t)block->arguments);
    const double *values = graph_evaluate(arena, block->graph, point);
    const int *uses = graph_count_uses(arena, block->graph, block->nodes, block->size);
    for (Node node = 0; node < block->graph->nodes.count; node++)
        if (is_inner_kink(block, uses, node))
            distance = greater(graph_kink_distance(block->graph, node, values, arena), distance);
    return distance;
}

static Root *assemble(Arena *arena, EquationBlock block);

static const Routine *rounded(const Routine *routine, Arena *arena, double width) {
    const EquationBlock *sharp = &((const Root *)routine)->block;
    EquationBlock block = *sharp;
    block.graph = graph_create(arena);
    block.pattern = (Pattern){0};
    const int *uses = graph_count_uses(arena, sharp->graph, sharp->nodes, sharp->size);
    Node *copies = RESERVE(arena, Node, sharp->graph->nodes.count);
    for (Node node = 0; node < sharp->graph->nodes.count; node++)
        if (uses[node])
            graph_copy_rounded(block.graph, sharp->graph, node, is_inner_kink(sharp, uses, node) ? width : 0,
                               copies);
    block.nodes = RESERVE(arena, Node, block.size);
    for (int i = 0; i < block.size; i++)
        block.nodes[i] = copies[sharp->nodes[i]];
    block_add_jacobian(arena, &block);
    return block.jacobian ? &assemble(arena, block)->routine : routine;
}

static Root *assemble(Arena *arena, EquationBlock block) {
    static const RoutineKinks KINKS = {distance_to_kinks, rounded};
    const int own = block.size + block.pattern.count,
              *uses = graph_count_uses(arena, block.graph, block.nodes, block.size);
    bool kinked = false;
    int operations = 0;
    for (Node node = 0; node < block.graph->nodes.count; node++) {
        kinked |= is_inner_kink(&block, uses, node);
        operations += uses[node] && graph_at(block.graph, node).a != NO_NODE;
    }
    block.nodes = memcpy(RESERVE(arena, Node, own + block.size), block.nodes, (size_t)own * sizeof(Node));
    bound_rounding(arena, block, block.nodes + own);
    Root *root = NEW(arena, Root, 1);
    *root = (Root){.block = block, .adjoints = find_adjoints(arena, block)};
    root->routine =
        (Routine){.arguments = block.arguments,
                  .results = block.size,
                  .work = operations + linear_system_work(block.jacobian),
                  .failure = "its equations have no solution there, or none that its guess leads to",
                  .lower = lower,
                  .pull_back = pull_back,
                  .kinks = kinked ? &KINKS : NULL};
    return root;
}

const Routine *root_create(Arena *arena, EquationBlock block, const double *start, double *solution) {
    Root *root = assemble(arena, block);
    choose_branch(arena, &root->block, start, solution);
    return &root->routine;
}
