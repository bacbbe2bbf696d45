#include "linear/riccati.h"

#include "base/numbers.h"

static double **zero_table(Arena *arena, int count, const double *zeros) {
    double **table = RESERVE(arena, double *, count);
    rows_list(table, zeros, count, 0);
    return table;
}

Riccati *riccati_create(Arena *arena, int states, int controls, int stages, bool free_start) {
    const int variables = states + controls;
    const int width = round_up(variables, SIMD_SELECT(riccati_kernels)->vector_width);
    const size_t nodes = (size_t)round_up(stages + 1, LANE_BLOCK), square = (size_t)variables * width;
    const double *zeros = NEW(arena, double, nodes);
    Riccati *riccati = NEW(arena, Riccati, 1);
    *riccati = (Riccati){.states = states,
                         .controls = controls,
                         .stages = stages,
                         .free_start = free_start,
                         .width = width,
                         .transition = zero_table(arena, states * width, zeros),
                         .hessian = zero_table(arena, variables * width, zeros),
                         .gradient = zero_table(arena, width, zeros),
                         .offset = zero_table(arena, width, zeros),
                         .step = NEW(arena, double *, variables),
                         .multipliers = NEW(arena, double *, states),
                         .gains = RESERVE(arena, double, (nodes + 1) * square),
                         .cost_to_go = NEW(arena, double, nodes *states *width),
                         .pivots = RESERVE(arena, double, nodes *variables),
                         .vectors = NEW(arena, double, 3 * nodes * width),
                         .scratch = NEW(arena, double, (LANE_BLOCK + 1) * square)};
    return riccati;
}

bool riccati_factor(const Riccati *riccati) {
    return SIMD_SELECT(riccati_kernels)->factor(riccati);
}

void riccati_solve(const Riccati *riccati) {
    SIMD_SELECT(riccati_kernels)->solve(riccati);
}
