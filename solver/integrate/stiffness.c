/* No eigenvalue of J is larger than the spectral radius of |J|, which is the same in any units. The power
 * method on I + |J| gives ever tighter bounds on that from above (Collatz and Wielandt). */
#include "integrate/stiffness.h"

#include <string.h>

#include "base/numbers.h"

/* Per entry of the Jacobian, the largest at any of the points, times the duration there. */
static double *largest_entries(Arena *arena, const Map *field, Rows inputs, int count) {
    double **tile = NEW(arena, double *, map_derivative_inputs(field)),
           *largest = NEW(arena, double, field->jacobian.count);
    rows_list(tile + field->shape.inputs, NEW(arena, double, TILE),
              map_derivative_inputs(field) - field->shape.inputs, 0);
    Rows results =
             rows_create(arena, map_derivative_outputs(field), min_int(TILE, round_up(count, LANE_BLOCK))),
         jacobian = results + field->outputs;
    for (int first = 0; first < count; first += TILE) {
        const int lanes = min_int(TILE, count - first);
        for (int i = 0; i < field->shape.inputs; i++)
            tile[i] = inputs[i] + first;
        kernel_run(field->differentiate, tile, results, round_up(lanes, LANE_BLOCK));
        for (int i = 0; i < field->jacobian.count; i++)
            for (int k = 0; k < lanes; k++)
                if (isfinite(jacobian[i][k]))
                    largest[i] =
                        greater(fabs(jacobian[i][k]) * inputs[field->shape.inputs][first + k], largest[i]);
    }
    return largest;
}

double stiffness_bound(Arena *arena, Ode ode, Rows inputs, int count) {
    const ArenaMark mark = arena_mark(arena);
    const int n = ode.states;
    const Pattern jacobian = ode.field->jacobian;
    const double *entries = largest_entries(arena, ode.field, inputs, count);
    double *vector = RESERVE(arena, double, n), *image = RESERVE(arena, double, n), bound = INFINITY;
    row_fill(vector, n, 1);
    for (int round = 0; round < 40 + 2 * n && bound > 1; round++) {
        memset(image, 0, (size_t)n * sizeof *image);
        for (int i = 0; i < jacobian.count; i++)
            if (jacobian.items[i].row < n && jacobian.items[i].column < n)
                image[jacobian.items[i].row] += entries[i] * vector[jacobian.items[i].column];
        double ratio = 0, largest = 0;
        for (int i = 0; i < n; i++) {
            ratio = greater(image[i] / vector[i], ratio);
            largest = greater(vector[i] += image[i], largest);
        }
        for (int i = 0; i < n; i++)
            vector[i] = greater(vector[i] / largest, 1e-200);
        bound = lesser(ratio, bound);
    }
    arena_rewind(arena, mark);
    return bound;
}

size_t stiffness_scratch_bytes(Ode ode) {
    const size_t rows = (size_t)map_derivative_inputs(ode.field) + map_derivative_outputs(ode.field);
    return sizeof(double) * (2 * LANE_BLOCK * rows + 4 * (size_t)TILE);
}
