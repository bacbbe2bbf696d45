/* Derivatives against central differences. */
#include "support.h"

enum { LANES = 2 * TILE + LANE_BLOCK }; /* several tiles, the last one short */
static const double STEP = 1e-6, TOLERANCE = 2e-6;

static double entry_at(Pattern pattern, Rows values, int row, int column, int lane) {
    for (int i = 0; i < pattern.count; i++)
        if (pattern.items[i].row == row && pattern.items[i].column == column) {
            if (!isnan(pattern.items[i].constant))
                assert_close(values[i][lane], pattern.items[i].constant, 1e-14);
            return values[i][lane];
        }
    return 0;
}

/* The derivative in one variable of the weighted sum of the outputs. */
static double weighted_slope(const Map *map, Rows inputs, Rows results, int variable, int lane) {
    double slope = 0;
    for (int i = 0; i < map->outputs; i++)
        slope += inputs[map->shape.inputs + i][lane] *
                 entry_at(map->jacobian, results + map->outputs, i, variable, lane);
    return slope;
}

static Rows differentiate_at(Arena *arena, const Map *map, Rows inputs, int variable, double shift) {
    double **moved = COPY(arena, double *, inputs, map_derivative_inputs(map));
    moved[variable] = COPY(arena, double, inputs[variable], LANES);
    for (int k = 0; k < LANES; k++)
        moved[variable][k] += shift;
    Rows results = rows_create(arena, map_derivative_outputs(map), LANES);
    kernel_run(map->differentiate, moved, results, LANES);
    return results;
}

/* It must leave the Hessian's rows alone. */
static void check_linearize(Arena *arena, const Map *map, Rows inputs, Rows expected) {
    Rows actual = rows_create(arena, map_derivative_outputs(map), LANES);
    kernel_run(map->linearize, inputs, actual, LANES);
    for (int i = 0; i < map_derivative_outputs(map); i++)
        for (int k = 0; k < LANES; k++)
            assert_close(actual[i][k], i < map->outputs + map->jacobian.count ? expected[i][k] : 0, 1e-10);
}

void support_check_derivatives(Arena *arena, const Map *map, double low, double high) {
    Random random = {7};
    Rows inputs = support_random_rows(arena, map_derivative_inputs(map), LANES, low, high, &random);
    Rows values = rows_create(arena, map->outputs, LANES), at = differentiate_at(arena, map, inputs, 0, 0);
    Rows jacobian = at + map->outputs, hessian = jacobian + map->jacobian.count;
    kernel_run(map->evaluate, inputs, values, LANES);
    if (map->linearize.run)
        check_linearize(arena, map, inputs, at);
    for (int v = 0; v < map->shape.variables; v++) {
        Rows up = differentiate_at(arena, map, inputs, v, STEP),
             down = differentiate_at(arena, map, inputs, v, -STEP);
        for (int k = 0; k < LANES; k += 13) {
            for (int i = 0; i < map->outputs; i++) {
                assert_close(at[i][k], values[i][k], 1e-12);
                assert_close(entry_at(map->jacobian, jacobian, i, v, k), (up[i][k] - down[i][k]) / (2 * STEP),
                             TOLERANCE);
            }
            for (int w = 0; map->shape.order == 2 && w <= v; w++) {
                const double change =
                    weighted_slope(map, inputs, up, w, k) - weighted_slope(map, inputs, down, w, k);
                assert_close(entry_at(map->hessian, hessian, v, w, k), change / (2 * STEP), TOLERANCE);
            }
        }
    }
}
