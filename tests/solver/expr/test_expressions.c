/* From text to tape: parsing, simplifying, differentiating and running. */
#include "expr/compose.h"
#include "expr/tape.h"
#include "parse/parse.h"
#include "support.h"

static const char *const NAMES_KNOWN[] = {"x", "y", "theta"};

static Node lookup(void *graph, const char *name) {
    const int index = names_find(NAMES(NAMES_KNOWN, 3), name);
    return index < 0 ? NO_NODE : graph_input(graph, index);
}

static Node parse(Graph *graph, const char *text, Error *error) {
    return parse_expression(&(Scope){graph, lookup, graph, .known = NAMES(NAMES_KNOWN, 3)}, text, error);
}

static Map *compile(Arena *arena, const char *text) {
    Graph *graph = graph_create(arena);
    Error error;
    const Node node = parse(graph, text, &error);
    if (node == NO_NODE)
        fail_msg("%s: %s", text, error.message);
    return map_from_graph(graph, (MapShape){3, 3, 2}, &node, 1);
}

/* The value, then the Jacobian's entries and the Hessian's. */
static Rows run_at(Arena *arena, const Map *map, double x, double y) {
    Rows inputs = rows_create(arena, 4, LANE_BLOCK),
         results = rows_create(arena, map_derivative_outputs(map), LANE_BLOCK);
    row_fill(inputs[0], LANE_BLOCK, x);
    row_fill(inputs[1], LANE_BLOCK, y);
    row_fill(inputs[3], LANE_BLOCK, 1);
    kernel_run(map->differentiate, inputs, results, LANE_BLOCK);
    return results;
}

static void operators_bind_as_in_mathematics(void **state) {
    const struct {
        const char *text;
        double value;
    } cases[] = {
        {"-x^2", -9},         {"2^x^y", 512},     {"x**-y", 1. / 9},         {"x - y - 1", 0},
        {"x / y / 2", 0.75},  {"-x * -y", 6},     {"(-x)^3", -27},           {"1 + x*y^2", 13},
        {"max(1, y, x)", 3},  {"min(x, y)", 2},   {".5e1 - +x", 2},          {"(-x)^y", 9},
        {"x^0.5 * x^1.5", 9}, {"x - x + 0*y", 0}, {"atan2(x, x)", M_PI / 4}, {"-(x - y)*(y - 2*x)", 4}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_close(run_at(*state, compile(*state, cases[i].text), 3, 2)[0][0], cases[i].value, 1e-14);
}

static void mistakes_are_named_with_their_column(void **state) {
    char deep[1000] = "";
    memset(deep, '(', sizeof deep - 1);
    const char *cases[][2] = {{"x + thta", "unknown name 'thta' at column 5; did you mean 'theta'?"},
                              {"2x", "expected an operator such as '*' at column 2, but found 'x'"},
                              {"sine(x)", "unknown function 'sine' at column 1; did you mean 'sin'?"},
                              {"(x + y", "')' at column 7, but the text ends"},
                              {"atan2(x)", "a second argument"},
                              {"", "expected a number, a name or '('"},
                              {"1e999", "below 1e308"},
                              {"x <= 1", "comparison"},
                              {deep, "nested more than 200 deep"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        assert_int_equal(parse(graph_create(*state), cases[i][0], &error), NO_NODE);
        assert_contains(error.message, cases[i][1]);
    }
}

static void every_function_has_the_right_derivatives(void **state) {
    const char *cases[] = {"sin(x*y)",          "cos(x*y)",    "tan(x*y)",     "asin(x*y)",   "acos(x*y)",
                           "atan(x*y)",         "sinh(x*y)",   "cosh(x*y)",    "tanh(x*y)",   "exp(x*y)",
                           "log(x + y)",        "sqrt(x + y)", "x/y/theta",    "x^y",         "2^(x*y)",
                           "x^(2/3)*y",         "x^-3",        "abs(x - y)^3", "atan2(x, y)", "min(x^2, y)*x",
                           "max(x^2, y)*theta", "theta"};
    for (int i = 0; i < COUNT_OF(cases); i++)
        support_check_derivatives(*state, compile(*state, cases[i]), 0.2, 0.9);
}

static void guarded_roots_have_finite_derivatives_at_zero(void **state) {
    const char *cases[] = {"y*sqrt(max(x - 1, 0))", "x*sqrt(x^2 + y^2)", "max(x, 0)^1.5", "atan2(x, y)*x"};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Map *map = compile(*state, cases[i]);
        Rows results = run_at(*state, map, 0, 0);
        for (int j = 0; j < map_derivative_outputs(map); j++)
            assert_close(results[j][0], 0, 0);
    }
}

static void a_varying_whole_power_is_right_at_zero_and_below(void **state) {
    const Map *map = compile(*state, "x^y");
    for (int n = 0; n <= 4; n++)
        for (int x = -2; x <= 1; x++) {
            Rows results = run_at(*state, map, x, n);
            assert_close(results[1][0], n < 1 ? 0 : n * pow(x, n - 1), 1e-14);
            assert_close(results[1 + map->jacobian.count][0], n < 2 ? 0 : n * (n - 1) * pow(x, n - 2), 1e-14);
            for (int j = 0; j < map_derivative_outputs(map); j++)
                assert_true(isfinite(results[j][0]));
        }
}

/* glibc promises its vector functions to within 4 ulp, and says nothing of special values. */
static void vector_functions_agree_with_scalar_ones_at_the_edges(void **state) {
    const double edges[] = {0,    -0.0,   1,      -1,     0.5,      -3,        710, -746,
                            1e22, -1e308, 5e-324, 1e-200, INFINITY, -INFINITY, NAN, 2};
    enum { EDGES = sizeof edges / sizeof *edges, LANES = EDGES * EDGES };
    Rows rows = rows_create(*state, 3, LANES);
    for (int k = 0; k < LANES; k++) {
        rows[0][k] = edges[k % EDGES];
        rows[1][k] = edges[k / EDGES];
    }
    for (Op op = OP_DIV; op < OP_COUNT; op++) {
        TapeBuilder *builder = tape_begin(*state, 2, NULL);
        const Value result = tape_function(builder, op, tape_input(0), tape_input(1));
        kernel_run(tape_finish(builder, &result, 1), rows, rows + 2, LANES);
        for (int k = 0; k < LANES; k++) {
            const double scalar = op_apply(op, rows[0][k], rows[1][k]);
            if (isfinite(scalar))
                assert_close(rows[2][k], scalar, 2e-15);
            else
                assert_true(isnan(scalar) ? isnan(rows[2][k]) : rows[2][k] == scalar);
        }
    }
}

static void constant_derivatives_are_known_as_such(void **state) {
    const Map *map = compile(*state, "2*x - 3*(y + 0.5*x) + sin(theta)");
    assert_int_equal(map->jacobian.count, 3);
    assert_close(map->jacobian.items[0].constant, 0.5, 0);
    assert_close(map->jacobian.items[1].constant, -3, 0);
    assert_true(isnan(map->jacobian.items[2].constant));
}

/* Enough of them that the hash table grows. */
static void equal_expressions_are_one_node_also_in_a_clone(void **state) {
    enum { INPUTS = 40, PAIRS = INPUTS * INPUTS };
    Graph *graph = graph_create(*state);
    Node first[PAIRS];
    for (int round = 0; round < 3; round++) {
        graph = round == 2 ? graph_clone(*state, graph) : graph;
        for (int i = 0; i < PAIRS; i++) {
            const Node a = graph_input(graph, i / INPUTS), b = graph_input(graph, i % INPUTS);
            const Node node = graph_call(graph, OP_SIN, graph_apply(graph, OP_ATAN2, a, b));
            if (round == 0)
                first[i] = node;
            assert_int_equal(node, first[i]);
        }
        assert_int_equal(graph->nodes.count, NODE_ONE + 1 + INPUTS + 2 * PAIRS);
    }
}

/* Grows a random graph, and beside it the values that plain arithmetic gives at one point. */
static Node random_graph(Graph *graph, Random *random, const double *point, double *value) {
    static const Op OPS[] = {OP_ADD, OP_SUB, OP_MUL, OP_NEG,  OP_ADD,
                             OP_SUB, OP_MUL, OP_SIN, OP_TANH, OP_ATAN};
    enum { SIZE = 24 };
    Node nodes[SIZE];
    double values[SIZE];
    for (int i = 0; i < SIZE; i++) {
        const Op op = OPS[random_index(random, COUNT_OF(OPS))];
        const int a = i ? i - 1 - random_index(random, i < 4 ? i : 4) : 0,
                  b = i ? random_index(random, i) : 0;
        const bool binary = op == OP_ADD || op == OP_SUB || op == OP_MUL;
        values[i] = i < 3   ? random_index(random, 5) / 2.0 - 1
                    : i < 6 ? point[i - 3]
                            : op_apply(op, values[a], values[b]);
        nodes[i] = i < 3   ? graph_constant(graph, values[i])
                   : i < 6 ? graph_input(graph, i - 3)
                           : graph_apply(graph, op, nodes[a], binary ? nodes[b] : NO_NODE);
    }
    *value = values[SIZE - 1];
    return nodes[SIZE - 1];
}

static void random_tapes_agree_with_plain_arithmetic(void **state) {
    Random random = {1};
    for (int round = 0; round < 200; round++) {
        const ArenaMark mark = arena_mark(*state);
        Graph *graph = graph_create(*state);
        Rows inputs = support_random_rows(*state, 3, LANE_BLOCK, -1, 1, &random),
             results = rows_create(*state, 3, LANE_BLOCK);
        const double point[] = {inputs[0][5], inputs[1][5], inputs[2][5]};
        double expected[3];
        Node outputs[3];
        for (int i = 0; i < 3; i++)
            outputs[i] = random_graph(graph, &random, point, &expected[i]);
        const double *values = graph_evaluate(*state, graph, point);
        const Map *map = map_from_graph(graph, (MapShape){3, 2, 2}, outputs, 3);
        kernel_run(map->evaluate, inputs, results, LANE_BLOCK);
        for (int i = 0; i < 3; i++) {
            assert_close(results[i][5], expected[i], 1e-12);
            assert_close(values[outputs[i]], expected[i], 1e-12);
        }
        support_check_derivatives(*state, map, -1, 1);
        arena_rewind(*state, mark);
    }
}

static void a_composition_equals_the_expression_written_out(void **state) {
    Composer *composer = composer_create(*state, (MapShape){3, 3, 2});
    const Wire inner =
        composer_call(composer, compile(*state, "sin(x)*y + 2*theta"), (const Wire[]){0, 1, 0});
    const Wire sum = composer_add(composer, inner, composer_multiply(composer, inner, 1));
    const Wire outer =
        composer_call(composer, compile(*state, "x^2/y + theta"), (const Wire[]){sum, 1, inner});
    const Map *map = composer_finish(composer, &outer, 1);
    const double u = sin(0.3) * 0.7 + 0.6;
    assert_close(run_at(*state, map, 0.3, 0.7)[0][0], pow(u + u * 0.7, 2) / 0.7 + u, 1e-14);
    support_check_derivatives(*state, map, 0.2, 0.9);
}

/* One is long, and the other only calls a short one. */
static void a_stopped_map_gives_nan(void **state) {
    atomic_bool cancelled = false;
    Graph *graph = graph_create(*state);
    graph->monitor = &(Monitor){.cancelled = &cancelled};
    const MapShape shape = {3, 3, 2};
    const Node product = parse(graph, "x*y", &(Error){0});
    Node nested = product;
    for (int i = 0; i < 1000; i++)
        nested = graph_call(graph, OP_ABS, nested);
    Composer *composer = composer_create(*state, shape);
    const Wire call =
        composer_call(composer, map_from_graph(graph, shape, &product, 1), (const Wire[]){0, 1, 2});
    const Wire twice = composer_add(composer, call, call);
    const Map *lengthy = map_from_graph(graph, shape, &nested, 1),
              *composed = composer_finish(composer, &twice, 1);
    for (int round = 0; round < 2; round++) {
        cancelled = false;
        assert_close(run_at(*state, lengthy, 3, 2)[0][0], 6, 0);
        assert_close(run_at(*state, composed, 3, 2)[0][0], 12, 0);
        cancelled = true;
        assert_true(isnan(run_at(*state, lengthy, 3, 2)[0][0]));
        assert_true(isnan(run_at(*state, composed, 3, 2)[0][0]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(operators_bind_as_in_mathematics),
        ARENA_TEST(mistakes_are_named_with_their_column),
        ARENA_TEST(every_function_has_the_right_derivatives),
        ARENA_TEST(guarded_roots_have_finite_derivatives_at_zero),
        ARENA_TEST(a_varying_whole_power_is_right_at_zero_and_below),
        ARENA_TEST(vector_functions_agree_with_scalar_ones_at_the_edges),
        ARENA_TEST(constant_derivatives_are_known_as_such),
        ARENA_TEST(equal_expressions_are_one_node_also_in_a_clone),
        ARENA_TEST(random_tapes_agree_with_plain_arithmetic),
        ARENA_TEST(a_composition_equals_the_expression_written_out),
        ARENA_TEST(a_stopped_map_gives_nan),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
