#include "linear/riccati.h"

#include "base/numbers.h"

/* With fewer variables, the products are over before a plan of them has been read. */
enum { FEWEST_PLANNED = 25 };

static double **zero_table(Arena *arena, int count, const double *zeros) {
    double **table = RESERVE(arena, double *, count);
    rows_list(table, zeros, count, 0);
    return table;
}

Riccati *riccati_create_problem(Arena *arena, int states, int controls, int stages, bool free_start) {
    const int variables = states + controls;
    const int width = variables >= FEWEST_PLANNED
                          ? product_width(variables)
                          : round_up(variables, SIMD_SELECT(riccati_kernels)->vector_width);
    const size_t nodes = (size_t)round_up(stages + 1, LANE_BLOCK);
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
                         .zeros = zeros};
    return riccati;
}

void riccati_add_factors(Arena *arena, Riccati *riccati) {
    const int states = riccati->states, controls = riccati->controls, stages = riccati->stages;
    const size_t nodes = (size_t)round_up(stages + 1, LANE_BLOCK), width = (size_t)riccati->width,
                 variables = (size_t)states + controls, square = variables * width;
    riccati->gains = NEW(arena, double, (nodes + 1) * square);
    riccati->cost_to_go = NEW(arena, double, (size_t)(stages + 1) * states * width);
    riccati->pivots = RESERVE(arena, double, nodes *variables);
    riccati->vectors = NEW(arena, double, 3 * nodes * width);
    riccati->scratch = NEW(arena, double, (LANE_BLOCK + 1) * square);
}

Riccati *riccati_create(Arena *arena, int states, int controls, int stages, bool free_start) {
    Riccati *riccati = riccati_create_problem(arena, states, controls, stages, free_start);
    riccati_add_factors(arena, riccati);
    return riccati;
}

void riccati_plan_products(Arena *arena, Riccati *riccati) {
    const int n = riccati->states, variables = n + riccati->controls, width = riccati->width;
    if (variables < FEWEST_PLANNED)
        return;
    FactorRow *gains = product_rows(arena, 0, variables, variables),
              *dense = NEW(arena, FactorRow, variables);
    for (int i = 0; i < variables; i++) {
        dense[i].offset = gains[i].offset;
        for (int j = 0; j < variables; j++)
            if (i >= n || riccati->transition[i * width + j] != riccati->zeros)
                set_add(gains[i].columns, j);
    }
    RiccatiProducts *products = RESERVE(arena, RiccatiProducts, 1);
    products->carried = product_plan(arena, (ProductShape){0, n, variables, false, n, dense, gains});
    products->controls = product_plan(arena, (ProductShape){n, variables, variables, true, n, gains, dense});
    products->cost_to_go = product_plan(arena, (ProductShape){0, n, n, true, variables, gains, dense});
    riccati->products = products;
}

bool riccati_factor(const Riccati *riccati) {
    return SIMD_SELECT(riccati_kernels)->factor(riccati);
}

void riccati_solve(const Riccati *riccati) {
    SIMD_SELECT(riccati_kernels)->solve(riccati);
}
