/* Derivatives against central differences. */
#include "support.h"

enum { LANES = 2 * TILE + LANE_BLOCK }; /* several tiles, the last one short */
/* Every 13th lane is compared with differences, which are taken in a copy of those lanes alone. */
enum {
    STRIDE = 13,
    SAMPLED = (LANES + STRIDE - 1) / STRIDE,
    SAMPLE_LANES = (SAMPLED + LANE_BLOCK - 1) / LANE_BLOCK * LANE_BLOCK
};
static const double STEP = 1e-6, TOLERANCE = 2e-6;

/* One lane of a matrix with a column for each variable, dense. Its constant entries must be so. */
static Rows dense_at(Arena *arena, Pattern pattern, Rows values, int rows, int variables, int lane) {
    Rows matrix = rows_create(arena, rows, variables);
    for (int i = 0; i < pattern.count; i++) {
        const Entry entry = pattern.items[i];
        if (!isnan(entry.constant))
            assert_close(values[i][lane], entry.constant, 1e-14);
        matrix[entry.row][entry.column] = values[i][lane];
    }
    return matrix;
}

static Rows jacobian_at(Arena *arena, const Map *map, Rows results, int lane) {
    return dense_at(arena, map->jacobian, results + map->outputs, map->outputs, map->shape.variables, lane);
}

/* The derivative in one variable of the weighted sum of the outputs. */
static double weighted_slope(const Map *map, Rows inputs, Rows jacobian, int variable, int lane) {
    double slope = 0;
    for (int i = 0; i < map->outputs; i++)
        slope += inputs[map->shape.inputs + i][lane] * jacobian[i][variable];
    return slope;
}

static Rows differentiate(Arena *arena, const Map *map, Rows inputs, int lanes) {
    Rows results = rows_create(arena, map_derivative_outputs(map), lanes);
    kernel_run(map->differentiate, inputs, results, lanes);
    return results;
}

static Rows differentiate_sample(Arena *arena, const Map *map, Rows inputs, int variable, double shift) {
    Rows sample = rows_create(arena, map_derivative_inputs(map), SAMPLE_LANES);
    for (int i = 0; i < map_derivative_inputs(map); i++)
        for (int j = 0; j < SAMPLE_LANES; j++)
            sample[i][j] = inputs[i][j % SAMPLED * STRIDE] + (i == variable ? shift : 0);
    return differentiate(arena, map, sample, SAMPLE_LANES);
}

/* It must leave the Hessian's rows alone. */
static void check_linearize(Arena *arena, const Map *map, Rows inputs, Rows expected) {
    Rows actual = rows_create(arena, map_derivative_outputs(map), LANES);
    kernel_run(map->linearize, inputs, actual, LANES);
    for (int i = 0; i < map_derivative_outputs(map); i++)
        for (int k = 0; k < LANES; k++)
            assert_close(actual[i][k], i < map->outputs + map->jacobian.count ? expected[i][k] : 0, 1e-10);
}

static void check_variable(Arena *arena, const Map *map, Rows inputs, Rows at, int v) {
    const int variables = map->shape.variables;
    Rows up = differentiate_sample(arena, map, inputs, v, STEP),
         down = differentiate_sample(arena, map, inputs, v, -STEP);
    for (int k = 0, j = 0; k < LANES; k += STRIDE, j++) {
        Rows jacobian = jacobian_at(arena, map, at, k);
        for (int i = 0; i < map->outputs; i++)
            assert_close(jacobian[i][v], (up[i][j] - down[i][j]) / (2 * STEP), TOLERANCE);
        if (map->shape.order < 2)
            continue;
        Rows hessian =
            dense_at(arena, map->hessian, at + map->outputs + map->jacobian.count, variables, variables, k);
        Rows above = jacobian_at(arena, map, up, j), below = jacobian_at(arena, map, down, j);
        for (int w = 0; w <= v; w++) {
            const double change =
                weighted_slope(map, inputs, above, w, k) - weighted_slope(map, inputs, below, w, k);
            assert_close(hessian[v][w], change / (2 * STEP), TOLERANCE);
        }
    }
}

void support_check_derivatives(Arena *arena, const Map *map, double low, double high) {
    Random random = {7};
    Rows inputs = support_random_rows(arena, map_derivative_inputs(map), LANES, low, high, &random);
    Rows values = rows_create(arena, map->outputs, LANES), at = differentiate(arena, map, inputs, LANES);
    kernel_run(map->evaluate, inputs, values, LANES);
    for (int i = 0; i < map->outputs; i++)
        for (int k = 0; k < LANES; k += STRIDE)
            assert_close(at[i][k], values[i][k], 1e-12);
    if (map->linearize.run)
        check_linearize(arena, map, inputs, at);
    Arena *scratch = arena_create_child(arena);
    for (int v = 0; v < map->shape.variables; v++) {
        check_variable(scratch, map, inputs, at, v);
        arena_rewind(scratch, (ArenaMark){0});
    }
}
