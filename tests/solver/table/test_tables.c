/* Tables of every shape: their values, their derivatives, and bounds on them. */
#include "support.h"
#include "table/call.h"
#include "table/features.h"

enum { KNOTS = 6, POINTS = KNOTS * KNOTS * KNOTS, LANES = 24 };

/* On uneven knots from 0 to about 1. A periodic one has equal ends along every axis. */
static TableSpec random_spec(Arena *arena, int dimensions, Interpolation interpolation, bool periodic,
                             Random *random) {
    TableSpec spec = {dimensions, .interpolation = interpolation};
    for (int a = 0; a < dimensions; a++) {
        double *knots = NEW(arena, double, KNOTS);
        for (int i = 1; i < KNOTS; i++)
            knots[i] = knots[i - 1] + random_uniform(random, 0.1, 0.3);
        spec.knots[a] = knots;
        spec.counts[a] = KNOTS;
        spec.periodic[a] = periodic;
    }
    double *values = NEW(arena, double, POINTS);
    for (int i = 0; i < POINTS; i++) {
        int first = 0;
        for (int place = 1; place < POINTS; place *= KNOTS)
            first += i / place % KNOTS % (KNOTS - 1) * place;
        values[i] = periodic && first < i ? values[first] : random_uniform(random, -1, 1);
    }
    spec.values = values;
    return spec;
}

static double value_at(const Lookup *lookup, const double *point) {
    double value;
    (*SIMD_SELECT(lookup_point))(lookup, point, &value);
    return value;
}

typedef void TableCheck(Arena *arena, const TableSpec *spec, const Lookup *lookup, Random *random);

static void for_every_shape(Arena *arena, TableCheck *check) {
    Random random = {1};
    for (int dimensions = 1; dimensions <= MAX_TABLE_AXES; dimensions++)
        for (int kind = 0; kind < 6; kind++) {
            const TableSpec spec =
                random_spec(arena, dimensions, (Interpolation)(kind / 2), kind % 2, &random);
            const LookupTable *table = table_build(arena, &spec, &(Error){0});
            assert_non_null(table);
            check(arena, &spec, &(Lookup){.table = table}, &random);
        }
}

static void check_knots(Arena *arena, const TableSpec *spec, const Lookup *lookup, Random *random) {
    (void)arena;
    for (int trial = 0; trial < 20; trial++) {
        double point[MAX_TABLE_AXES];
        int index = 0;
        for (int a = 0; a < spec->dimensions; a++) {
            const int knot = random_index(random, KNOTS), periods = spec->periodic[a] ? trial % 5 - 2 : 0;
            point[a] = spec->knots[a][knot] + periods * spec->knots[a][KNOTS - 1] + 1e-13;
            index = KNOTS * index + knot;
        }
        assert_close(value_at(lookup, point), spec->values[index], 1e-10);
    }
}

static void a_table_passes_through_its_values(void **state) {
    for_every_shape(*state, check_knots);
}

static Map *map_of(Arena *arena, const LookupTable *table, double rounding) {
    Graph *graph = graph_create(arena);
    Node arguments[MAX_TABLE_AXES], results[MOST_PARTIALS];
    for (int a = 0; a < table->dimensions; a++)
        arguments[a] = graph_input(graph, a);
    const Routine *routine = table_function(arena, "f", table).context;
    graph_invoke(graph, rounding > 0 ? routine->kinks->rounded(routine, arena, rounding) : routine, arguments,
                 results);
    return map_from_graph(graph, (MapShape){table->dimensions, table->dimensions, 2}, results, 1);
}

static Map *spread_map_of(Arena *arena, const LookupTable *table, double spread) {
    Graph *graph = graph_create(arena);
    const Node arguments[] = {graph_input(graph, 0), graph_input(graph, min_int(1, table->dimensions - 1)),
                              graph_input(graph, table->dimensions - 1)};
    Node value = table_call_spread(graph, table, arguments, (double[]){spread, 0, spread});
    return map_from_graph(graph, (MapShape){table->dimensions, table->dimensions, 2}, &value, 1);
}

static void check_spread(Arena *arena, const TableSpec *spec, const Lookup *lookup, Random *random) {
    if (spec->interpolation != INTERPOLATION_ZERO)
        return;
    Rows points = support_random_rows(arena, MAX_TABLE_AXES, LANES, -0.5, 1.5, random),
         values = rows_create(arena, 1, LANES);
    kernel_run(spread_map_of(arena, lookup->table, 1e-6)->evaluate, points, values, LANES);
    for (int k = 0; k < LANES; k++)
        assert_close(values[0][k], value_at(lookup, (double[]){points[0][k], points[1][k], points[2][k]}),
                     1e-12);
    support_check_derivatives(arena, spread_map_of(arena, lookup->table, 1), -0.3, 1.3);
}

static void a_spread_table_is_smooth_and_tends_to_the_held_one(void **state) {
    for_every_shape(*state, check_spread);
}

static void check_derivatives(Arena *arena, const TableSpec *spec, const Lookup *lookup, Random *random) {
    const Map *map = map_of(arena, lookup->table, 0);
    Rows points = support_random_rows(arena, MAX_TABLE_AXES, LANES, -0.5, 1.5, random),
         values = rows_create(arena, 1, LANES);
    kernel_run(map->evaluate, points, values, LANES);
    for (int k = 0; k < LANES; k++)
        assert_close(values[0][k], value_at(lookup, (double[]){points[0][k], points[1][k], points[2][k]}),
                     1e-12);
    support_check_derivatives(arena, map, -0.3, 1.3);
    if (spec->interpolation == INTERPOLATION_LINEAR)
        support_check_derivatives(arena, map_of(arena, lookup->table, 0.3), -0.3, 1.3);
}

static void batches_agree_with_points_and_differences(void **state) {
    for_every_shape(*state, check_derivatives);
}

/* At every knot, the ends included: that makes a spline natural, or periodic. */
static void check_smoothness(Arena *arena, const TableSpec *spec, const Lookup *lookup, Random *random) {
    if (spec->interpolation == INTERPOLATION_ZERO)
        return;
    const Map *map = map_of(arena, lookup->table, spec->interpolation == INTERPOLATION_LINEAR ? 0.3 : 0);
    Rows results = rows_create(arena, MOST_PARTIALS, LANE_BLOCK);
    for (int i = 0; i < spec->dimensions * KNOTS; i++) {
        Rows points = rows_create(arena, spec->dimensions + 1, LANE_BLOCK);
        for (int a = 0; a <= spec->dimensions; a++)
            row_fill(points[a], LANE_BLOCK, random_uniform(random, 0, 1));
        points[i / KNOTS][0] = spec->knots[i / KNOTS][i % KNOTS] - 1e-12;
        points[i / KNOTS][1] = points[i / KNOTS][0] + 2e-12;
        kernel_run(map->differentiate, points, results, LANE_BLOCK);
        for (int r = 0; r < map_derivative_outputs(map); r++)
            assert_close(results[r][0], results[r][1], 1e-6);
    }
}

static void splines_and_rounded_corners_are_twice_differentiable(void **state) {
    for_every_shape(*state, check_smoothness);
}

static void check_enclosure(Arena *arena, const TableSpec *spec, const Lookup *lookup, Random *random) {
    (void)arena;
    for (int trial = 0; trial < 10; trial++) {
        Interval box[MAX_TABLE_AXES];
        for (int a = 0; a < spec->dimensions; a++) {
            box[a].min = random_uniform(random, -0.3, 1.1);
            box[a].max = box[a].min + random_uniform(random, 0, 0.4);
        }
        const Interval range = table_enclose(lookup, box);
        assert_true(isfinite(range.max - range.min));
        for (int sample = 0; sample < 20; sample++) {
            double point[MAX_TABLE_AXES];
            for (int a = 0; a < spec->dimensions; a++)
                point[a] = random_uniform(random, box[a].min, box[a].max);
            const double value = value_at(lookup, point);
            assert_true(value >= range.min - 1e-12 && value <= range.max + 1e-12);
        }
    }
}

static void enclosures_hold_the_values(void **state) {
    for_every_shape(*state, check_enclosure);
}

static void cells_are_found_among_very_uneven_knots(void **state) {
    enum { COUNT = 500 };
    double *knots = NEW(*state, double, COUNT);
    for (int i = 0; i < COUNT; i++)
        knots[i] = pow(1.05, i);
    const Axis axis = axis_create(*state, knots, COUNT, false);
    for (int i = 1; i < COUNT - 1; i++) {
        assert_int_equal(axis_cell(&axis, knots[i]), i);
        assert_int_equal(axis_cell(&axis, nextafter(knots[i], 0)), i - 1);
    }
    assert_int_equal(axis_cell(&axis, INFINITY), COUNT - 2);
    assert_int_equal(axis_cell(&axis, NAN), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_table_passes_through_its_values),
        ARENA_TEST(batches_agree_with_points_and_differences),
        ARENA_TEST(a_spread_table_is_smooth_and_tends_to_the_held_one),
        ARENA_TEST(splines_and_rounded_corners_are_twice_differentiable),
        ARENA_TEST(enclosures_hold_the_values),
        ARENA_TEST(cells_are_found_among_very_uneven_knots),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
