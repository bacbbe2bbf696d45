#include "algebraic/eliminate.h"

#include <float.h>
#include <string.h>

#include "algebraic/blocks.h"
#include "algebraic/root.h"
#include "base/capacity.h"
#include "base/numbers.h"
#include "base/random.h"

enum { MOST_NAMES_SHOWN = 6 };

/* What is known of a node of the equations' graph. */
typedef struct {
    bool needed;          /* by the equations at hand */
    Node inner;           /* in the block's graph, or NO_NODE */
    bool unknown;         /* it depends on the block's unknowns */
    double start, nearby; /* its values at the start, and at a point near that with no special values */
} SourceNode;

typedef struct {
    Arena *arena;
    const ImplicitEquations *equations;
    Graph *graph;
    SourceNode *nodes;
    Node *copies; /* per node, in `graph`; NO_NODE until it is made */
    int *places;  /* per unknown, in the block at hand; -1 if it is not there */
    Node *solutions;
    double *starts;               /* per unknown */
    LIST(Node) needed, arguments; /* of that block, in order */
    Random random;
} Eliminator;

static void list_needed(Eliminator *eliminator, const int *equations, int count) {
    SourceNode *nodes = eliminator->nodes;
    Node last = 0;
    for (int i = 0; i < count; i++) {
        const Node residual = eliminator->equations->residuals[equations[i]];
        nodes[residual].needed = true;
        last = max_int(last, residual);
    }
    for (Node node = last; node >= 0; node--) {
        const Operation at = graph_at(eliminator->equations->graph, node);
        if (nodes[node].needed && at.a != NO_NODE)
            nodes[at.a].needed = nodes[at.b == NO_NODE ? at.a : at.b].needed = true;
    }
    eliminator->needed.count = 0;
    for (Node node = 0; node <= last; node++)
        if (nodes[node].needed) {
            nodes[node].needed = false;
            *PUSH(eliminator->arena, eliminator->needed) = node;
        }
}

/* Which unknown a node is, or a negative number. */
static int unknown_at(const Eliminator *eliminator, Node node) {
    const Operation at = graph_at(eliminator->equations->graph, node);
    return at.op == OP_INPUT ? at.first_input - eliminator->equations->knowns : -1;
}

static const bool *find_incidence(Eliminator *eliminator) {
    const int size = eliminator->equations->size;
    bool *involves = NEW(eliminator->arena, bool, (size_t)size *size);
    for (int equation = 0; equation < size; equation++) {
        list_needed(eliminator, &equation, 1);
        for (int i = 0; i < eliminator->needed.count; i++) {
            const int unknown = unknown_at(eliminator, eliminator->needed.items[i]);
            if (unknown >= 0)
                involves[equation * size + unknown] = true;
        }
    }
    return involves;
}

/* Far enough that a coincidence is gone, and so little that an exponential changes little. */
static double nudge(Eliminator *eliminator, double value) {
    return value + random_uniform(&eliminator->random, 1e-4, 1e-3) * (value == 0 ? 1 : value);
}

/* The values of a routine's results, such as a table's, from those of its arguments. */
static void evaluate_call(Eliminator *eliminator, Node call) {
    Arena *arena = eliminator->arena;
    const Routine *routine = graph_routine(eliminator->equations->graph, call);
    const Node *arguments = graph_arguments(arena, eliminator->equations->graph, call);
    const int n = routine->arguments;
    double *start = RESERVE(arena, double, n + routine->results),
           *nearby = RESERVE(arena, double, n + routine->results);
    for (int i = 0; i < n; i++) {
        start[i] = eliminator->nodes[arguments[i]].start;
        nearby[i] = eliminator->nodes[arguments[i]].nearby;
    }
    routine_evaluate(arena, routine, start, start + n);
    routine_evaluate(arena, routine, nearby, nearby + n);
    for (int i = 0; i < routine->results; i++) {
        eliminator->nodes[call + 1 + i].start = start[n + i];
        eliminator->nodes[call + 1 + i].nearby = nearby[n + i];
    }
}

/* For a node that depends only on knowns and on earlier blocks. */
static void copy_known(Eliminator *eliminator, Node node) {
    const Operation at = graph_at(eliminator->equations->graph, node);
    SourceNode *own = &eliminator->nodes[node];
    const int unknown = unknown_at(eliminator, node);
    if (at.op == OP_INPUT) {
        eliminator->copies[node] =
            unknown >= 0 ? eliminator->solutions[unknown] : graph_input(eliminator->graph, at.first_input);
        own->start =
            unknown >= 0 ? eliminator->starts[unknown] : eliminator->equations->start[at.first_input];
        own->nearby = nudge(eliminator, own->start);
        return;
    }
    graph_copy_node(eliminator->graph, eliminator->equations->graph, node, eliminator->copies);
    if (at.op == OP_CONSTANT) {
        own->start = own->nearby = at.value;
    } else if (at.op == OP_CALL) {
        evaluate_call(eliminator, node);
    } else if (at.op != OP_LIST) {
        const SourceNode a = eliminator->nodes[at.a], b = eliminator->nodes[at.b == NO_NODE ? at.a : at.b];
        own->start = op_apply(at.op, a.start, b.start);
        own->nearby = op_apply(at.op, a.nearby, b.nearby);
    }
}

/* An operand in the block's graph. What does not change with the unknowns is an argument, and is computed
 * once, outside. */
static Node operand_in(Eliminator *eliminator, const EquationBlock *block, Node node) {
    if (node == NO_NODE)
        return NO_NODE;
    Node *inner = &eliminator->nodes[node].inner;
    const Operation at = graph_at(eliminator->equations->graph, node);
    if (*inner == NO_NODE && at.op == OP_CONSTANT) {
        *inner = graph_constant(block->graph, at.value);
    } else if (*inner == NO_NODE) {
        *inner = graph_input(block->graph, block->size + eliminator->arguments.count);
        *PUSH(eliminator->arena, eliminator->arguments) = node;
    }
    return *inner;
}

/* A node that depends on the unknowns, in the block's graph. A call and its list come with their results. */
static Node copy_unknown(Eliminator *eliminator, const EquationBlock *block, Node node) {
    const Graph *source = eliminator->equations->graph;
    const Operation at = graph_at(source, node);
    if (at.op == OP_LIST || at.op == OP_CALL)
        return NO_NODE;
    if (at.op != OP_RESULT) {
        const Node a = operand_in(eliminator, block, at.a);
        return graph_apply(block->graph, at.op, a, operand_in(eliminator, block, at.b));
    }
    const Routine *routine = graph_routine(source, at.a);
    Node *arguments = graph_arguments(eliminator->arena, source, at.a),
         *results = RESERVE(eliminator->arena, Node, routine->results);
    for (int i = 0; i < routine->arguments; i++)
        arguments[i] = operand_in(eliminator, block, arguments[i]);
    graph_invoke(block->graph, routine, arguments, results);
    return results[node - at.a - 1];
}

/* Its graph and residuals. */
static EquationBlock extract_block(Eliminator *eliminator, const int *equations, int size) {
    EquationBlock block = {graph_create(eliminator->arena), size,
                           .nodes = RESERVE(eliminator->arena, Node, size)};
    SourceNode *nodes = eliminator->nodes;
    list_needed(eliminator, equations, size);
    eliminator->arguments.count = 0;
    for (int i = 0; i < eliminator->needed.count; i++) {
        const Node node = eliminator->needed.items[i];
        const Operation at = graph_at(eliminator->equations->graph, node);
        const int unknown = unknown_at(eliminator, node),
                  place = unknown < 0 ? -1 : eliminator->places[unknown];
        nodes[node].unknown = place >= 0 || (at.a != NO_NODE && nodes[at.a].unknown) ||
                              (at.b != NO_NODE && nodes[at.b].unknown);
        nodes[node].inner = place >= 0 ? graph_input(block.graph, place) : NO_NODE;
        if (nodes[node].unknown && place < 0)
            nodes[node].inner = copy_unknown(eliminator, &block, node);
        else if (!nodes[node].unknown && eliminator->copies[node] == NO_NODE)
            copy_known(eliminator, node);
    }
    for (int i = 0; i < size; i++)
        block.nodes[i] = nodes[eliminator->equations->residuals[equations[i]]].inner;
    block.arguments = eliminator->arguments.count;
    return block;
}

static bool is_linear(Arena *arena, const EquationBlock *block) {
    int *degrees = RESERVE(arena, int, block->graph->nodes.count);
    graph_find_degrees(block->graph, 0, block->size, degrees);
    for (int i = 0; i < block->size; i++)
        if (degrees[block->nodes[i]] > 1)
            return false;
    return true;
}

/* J z = -g(0). `inputs` are those of the block's graph, with NODE_ZERO for the unknowns. */
static void solve_linear(const EquationBlock *block, Graph *graph, const Node *inputs, Node *solution) {
    Node *nodes = RESERVE(graph->arena, Node, block->size + block->pattern.count);
    graph_import(graph, block->graph, block->nodes, block->size + block->pattern.count, inputs, nodes);
    for (int i = 0; i < block->size; i++)
        nodes[i] = graph_scale(graph, -1, nodes[i]);
    if (block->size == 1 && nodes[1] != NODE_ZERO)
        *solution = graph_apply(graph, OP_DIV, nodes[0], nodes[1]);
    else
        linear_system_solve(block->jacobian, graph, nodes + block->size, nodes, false, solution);
}

/* The block's nodes at a point, which has a value per input. */
static double *linearise_at(Arena *arena, const EquationBlock *block, const double *point) {
    const double *all = graph_evaluate(arena, block->graph, point);
    double *values = RESERVE(arena, double, block->size + block->pattern.count);
    for (int i = 0; i < block->size + block->pattern.count; i++)
        values[i] = all[block->nodes[i]];
    return values;
}

typedef enum { RANK_UNKNOWN, RANK_FULL, RANK_DEFICIENT } RankVerdict;

/* Whether the equations are singular at a point with no special values, and so everywhere. Rounding hides a
 * pivot of 0, but the solution then changes greatly with the last digits of the entries. */
static RankVerdict test_rank(Eliminator *eliminator, const EquationBlock *block, const double *unknowns,
                             double *nearby) {
    Arena *arena = eliminator->arena;
    for (int i = 0; i < block->size; i++)
        nearby[i] = nudge(eliminator, unknowns[i]);
    double *right = linearise_at(arena, block, nearby), *entries = right + block->size;
    row_clear(right, (size_t)block->size);
    for (int i = 0; i < block->pattern.count; i++) {
        /* An entry such as max(x, 0) is 0 over a whole region, but not everywhere. */
        if (!isfinite(entries[i]) || (entries[i] == 0 && block->nodes[block->size + i] != NODE_ZERO))
            return RANK_UNKNOWN;
        right[block->pattern.items[i].row] +=
            random_uniform(&eliminator->random, 1, 2) * greater(fabs(entries[i]), DBL_MIN);
    }
    const double *exact = linear_system_solve_once(block->jacobian, arena, entries, right);
    for (int i = 0; i < block->pattern.count; i++)
        entries[i] *= 1 + random_uniform(&eliminator->random, -1e-14, 1e-14);
    const double *disturbed = linear_system_solve_once(block->jacobian, arena, entries, right);
    double size = 0, change = 0;
    for (int i = 0; i < block->size; i++) {
        size += fabs(exact[i]);
        change += fabs(disturbed[i] - exact[i]);
    }
    return isfinite(size) && change <= 0.1 * size ? RANK_FULL : RANK_DEFICIENT;
}

/* Where the equations divide by an unknown, or take its log, Newton's method must not leap across 0. `point`
 * has the guesses, then the arguments. */
static void keep_signs(Arena *arena, const EquationBlock *block, double *point, AlgebraicUnknown *unknowns) {
    const ArenaMark mark = arena_mark(arena);
    const double *at_guess = linearise_at(arena, block, point);
    for (int i = 0; i < block->size; i++) {
        point[i] = 0;
        const double *at_zero = linearise_at(arena, block, point);
        Interval *range = &unknowns[i].range;
        point[i] = unknowns[i].guess;
        for (int row = 0; row < block->size; row++)
            if (isfinite(at_guess[row]) && !isfinite(at_zero[row]))
                *range = point[i] > 0 ? (Interval){greater(range->min, 0), range->max}
                                      : (Interval){range->min, lesser(range->max, 0)};
    }
    arena_rewind(arena, mark);
}

static const char *list_names(const Eliminator *eliminator, const int *unknowns, int count) {
    const char *list = "";
    for (int i = 0; i < min_int(count, MOST_NAMES_SHOWN); i++)
        list = arena_printf(eliminator->arena, "%s%s'%.40s'", list,
                            i == 0           ? ""
                            : i == count - 1 ? " and "
                                             : ", ",
                            names_at(eliminator->equations->names, unknowns[i]));
    return count > MOST_NAMES_SHOWN
               ? arena_printf(eliminator->arena, "%s and %d more", list, count - MOST_NAMES_SHOWN)
               : list;
}

static bool solve_block(Eliminator *eliminator, const int *unknowns, const int *equations, int size,
                        Error *error) {
    Arena *arena = eliminator->arena;
    AlgebraicUnknown *own = RESERVE(arena, AlgebraicUnknown, size);
    for (int i = 0; i < size; i++) {
        own[i] = eliminator->equations->unknowns[unknowns[i]];
        eliminator->places[unknowns[i]] = i;
    }
    EquationBlock block = extract_block(eliminator, equations, size);
    block.unknowns = own;
    block_add_jacobian(arena, &block);
    if (!block.jacobian)
        return error_set(
            error, ERROR_TOO_LARGE,
            "%s must be solved for together, which takes more than %d operations; couple fewer of them",
            list_names(eliminator, unknowns, size), MAX_ELIMINATION_WORK);
    const int count = size + block.arguments;
    const bool linear = is_linear(arena, &block);
    Node *inputs = NEW(arena, Node, count), *solution = RESERVE(arena, Node, size);
    /* A root adds an input per unknown to the block's graph, for its adjoints. */
    double *start = NEW(arena, double, count + size), *nearby = NEW(arena, double, count + size),
           *roots = RESERVE(arena, double, size);
    for (int i = size; i < size + eliminator->arguments.count; i++) {
        const Node argument = eliminator->arguments.items[i - size];
        inputs[i] = eliminator->copies[argument];
        start[i] = eliminator->nodes[argument].start;
        nearby[i] = eliminator->nodes[argument].nearby;
    }
    if (linear) {
        const double *values = linearise_at(arena, &block, start),
                     *step = linear_system_solve_once(block.jacobian, arena, values + size, values);
        for (int i = 0; i < size; i++)
            roots[i] = -step[i];
        solve_linear(&block, eliminator->graph, inputs, solution);
    } else {
        for (int i = 0; i < size; i++)
            start[i] = own[i].guess;
        keep_signs(arena, &block, start, own);
        graph_invoke(eliminator->graph, root_create(arena, block, start + size, roots), inputs + size,
                     solution);
    }
    for (int i = 0; i < size; i++) {
        eliminator->solutions[unknowns[i]] = solution[i];
        eliminator->starts[unknowns[i]] = isfinite(roots[i]) ? roots[i] : own[i].guess;
        eliminator->places[unknowns[i]] = -1;
    }
    RankVerdict verdict = test_rank(eliminator, &block, roots, nearby);
    verdict = verdict == RANK_UNKNOWN ? test_rank(eliminator, &block, start, nearby) : verdict;
    return verdict != RANK_DEFICIENT ||
           error_set(
               error, ERROR_INVALID,
               "the equations do not determine %s: they are singular, or their index is above 1. Replace "
               "one that repeats the others, or differentiate one that only ties the states together",
               list_names(eliminator, unknowns, size));
}

bool algebraic_eliminate(const ImplicitEquations *equations, Graph *graph, Node *solutions, Error *error) {
    Arena *arena = graph->arena;
    const int size = equations->size, count = equations->graph->nodes.count;
    Eliminator eliminator = {arena,
                             equations,
                             graph,
                             NEW(arena, SourceNode, count),
                             memset(RESERVE(arena, Node, count), NO_NODE, (size_t)count * sizeof(Node)),
                             memset(RESERVE(arena, int, size), -1, (size_t)size * sizeof(int)),
                             solutions,
                             .starts = RESERVE(arena, double, size)};
    const BlockOrder order = blocks_find(arena, size, find_incidence(&eliminator));
    if (order.undetermined >= 0) {
        error_set(
            error, ERROR_INVALID,
            "no equation is left to determine '%s', and this one has no algebraic variable of its own: the "
            "system is singular, or its index is above 1. Differentiate an equation that only ties the "
            "states "
            "together, until '%s' appears in it",
            names_at(equations->names, order.undetermined), names_at(equations->names, order.undetermined));
        return error_in_item(error, order.surplus);
    }
    for (int b = 0; b < order.count; b++) {
        const int first = order.starts[b];
        if (!solve_block(&eliminator, order.unknowns + first, order.equations + first,
                         order.starts[b + 1] - first, error))
            return error_in_item(error, order.equations[first]);
    }
    return true;
}
