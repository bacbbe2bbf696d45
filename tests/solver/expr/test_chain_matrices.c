/* The chain rule by matrix products, against the tape and against differences. */
#include "base/footprint.h"
#include "expr/chain_matrices.h"
#include "expr/compose.h"
#include "support.h"

enum { LANES = 16 };

/* Each of n outputs mixes its own state with the next `reach`, a control and a datum. The last is a cost. */
static const Map *ring(Arena *arena, int n, int reach, int order, const Monitor *monitor) {
    Graph *graph = graph_create(arena);
    graph->monitor = monitor;
    Node *outputs = NEW(arena, Node, n + 1);
    for (int i = 0; i < n; i++) {
        Node sum = graph_multiply(graph, graph_input(graph, n), graph_input(graph, n + 1));
        for (int j = 1; j <= reach; j++)
            sum = graph_add(graph, sum, graph_scale(graph, 0.5 / (j + i), graph_input(graph, (i + j) % n)));
        outputs[i] = graph_add(graph, graph_input(graph, i), graph_call(graph, OP_SIN, sum));
        outputs[n] = graph_add(graph, outputs[n], graph_multiply(graph, outputs[i], graph_input(graph, i)));
    }
    return map_from_graph(graph, (MapShape){n + 2, n + 1, order}, outputs, n + 1);
}

/* Three steps, each with its own control, with sums between them. One output is an input, one a constant. */
static Map *three_steps(Arena *arena, const Map *step, int points) {
    const int n = step->outputs - 1;
    const Wire datum = n + 3;
    Composer *composer = composer_create(arena, (MapShape){n + 4, n + 3, step->shape.order});
    composer_limit_points(composer, points);
    Wire *wires = composer_inputs(composer), cost = composer_constant(composer, 2);
    for (int k = 0; k < 3; k++) {
        wires[n] = n + k;
        wires[n + 1] = datum;
        const Wire first = composer_call(composer, step, wires);
        for (int i = 0; i < n; i++)
            wires[i] =
                i % 2 ? first + i : composer_add(composer, i, composer_multiply(composer, datum, first + i));
        cost = composer_add(composer, cost, first + n);
    }
    wires[n] = cost;
    wires[n + 1] = 1;
    wires[n + 2] = composer_constant(composer, 3);
    return composer_finish(composer, wires, n + 3);
}

static Map *by_matrices(Arena *arena, const Map *composed) {
    Map *map = COPY(arena, Map, composed, 1);
    map->jacobian = map->hessian = (Pattern){0};
    assert_true(chain_by_matrices(map, INFINITY));
    return map;
}

static Rows derivatives(Arena *arena, const Map *map) {
    Rows outputs = rows_create(arena, map_derivative_outputs(map), LANES);
    kernel_run(map->differentiate,
               support_random_rows(arena, map_derivative_inputs(map), LANES, -1, 1, &(Random){1}), outputs,
               LANES);
    return outputs;
}

static void assert_same_pattern(Pattern actual, Pattern expected) {
    assert_int_equal(actual.count, expected.count);
    for (int i = 0; i < actual.count; i++) {
        assert_int_equal(actual.items[i].row, expected.items[i].row);
        assert_int_equal(actual.items[i].column, expected.items[i].column);
    }
}

/* These are too small for the composer to choose products by itself. */
static void products_agree_with_the_tape(void **state) {
    for (int n = 2; n <= 13; n++) {
        const int points = n % 3 ? 0 : 9;
        const Map *tape =
                      three_steps(*state, ring(*state, n, n % 4 ? 1 : n - 1, n % 5 ? 2 : 1, NULL), points),
                  *products = by_matrices(*state, tape);
        assert_ptr_not_equal(tape->differentiate.run, products->differentiate.run);
        assert_same_pattern(products->jacobian, tape->jacobian);
        assert_same_pattern(products->hessian, tape->hessian);
        Rows expected = derivatives(*state, tape), actual = derivatives(*state, products);
        for (int i = 0; i < map_derivative_outputs(tape); i++)
            for (int k = 0; k < (points ? points : LANES); k++)
                assert_close(actual[i][k], expected[i][k], 1e-12);
    }
}

static void large_products_agree_with_differences(void **state) {
    support_check_derivatives(
        *state, by_matrices(*state, three_steps(*state, ring(*state, 70, 2, 2, NULL), 0)), -0.5, 0.5);
    support_check_derivatives(
        *state, by_matrices(*state, three_steps(*state, ring(*state, 33, 32, 2, NULL), 0)), -0.5, 0.5);
}

static void dense_maps_are_chained_in_memory_that_grows_as_their_entries(void **state) {
    Map *step = COPY(*state, Map, ring(*state, 200, 1, 2, NULL), 1);
    step->jacobian = step->hessian = (Pattern){0};
    map_make_dense(*state, step);
    const size_t before = arena_used(*state);
    three_steps(*state, step, 0);
    assert_in_range(arena_used(*state) - before, 0, 3 * 150 * (step->jacobian.count + step->hessian.count));
}

static void stopped_products_give_nan(void **state) {
    const Map *map = by_matrices(*state, three_steps(*state, ring(*state, 4, 1, 2, &OUT_OF_TIME), 0));
    assert_true(isnan(derivatives(*state, map)[map_derivative_outputs(map) - 1][LANES - 1]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(products_agree_with_the_tape),
        ARENA_TEST(large_products_agree_with_differences),
        ARENA_TEST(dense_maps_are_chained_in_memory_that_grows_as_their_entries),
        ARENA_TEST(stopped_products_give_nan),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
