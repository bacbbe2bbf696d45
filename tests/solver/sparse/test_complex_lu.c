#include <complex.h>

#include "sparse/complex_lu.h"
#include "support.h"

enum { SIZE = 30 };

static double complex lane_of(const ComplexLanes *lanes, int k) {
    return lanes->real[k] + I * lanes->imaginary[k];
}

/* The first lane is real. */
static ComplexLanes draw(Random *random, double offset) {
    ComplexLanes lanes;
    for (int k = 0; k < COMPLEX_LANES; k++) {
        lanes.real[k] = offset + random_uniform(random, -1, 1);
        lanes.imaginary[k] = k * random_uniform(random, -1, 1);
    }
    return lanes;
}

static void solutions_satisfy_their_equations(void **state) {
    Random random = {7};
    ComplexLanes *matrix = NEW(*state, ComplexLanes, SIZE * SIZE), sides[SIZE], x[SIZE], scratch[SIZE];
    EliminationGraph *graph = elimination_begin(*state, SIZE);
    for (int at = 0; at < SIZE * SIZE; at++)
        if (at / SIZE == at % SIZE || random_uniform(&random, 0, 1) < 0.1) {
            matrix[at] = draw(&random, at / SIZE == at % SIZE ? 8 : 0);
            elimination_mark(graph, at / SIZE, at % SIZE);
        }
    const Elimination pattern = elimination_finish(graph);
    ComplexLanes *factors = NEW(*state, ComplexLanes, pattern.count);
    for (int at = 0; at < SIZE * SIZE; at++)
        if (matrix[at].real[0] != 0)
            factors[elimination_entry(&pattern, at / SIZE, at % SIZE)] = matrix[at];
    double blocks[SIZE][LANE_BLOCK];
    for (int i = 0; i < SIZE; i++) {
        x[pattern.pivots[i]] = sides[i] = draw(&random, 0);
        for (int k = 0; k < LANE_BLOCK; k++)
            blocks[pattern.pivots[i]][k] = k * sides[i].real[0];
    }
    const ComplexLuKernels *lu = SIMD_SELECT(complex_lu_kernels);
    lu->factor(&pattern, factors, scratch);
    lu->solve(&pattern, factors, x);
    lu->solve_first(&pattern, factors, (double *)blocks);
    for (int row = 0; row < SIZE; row++) {
        for (int k = 0; k < COMPLEX_LANES; k++) {
            double complex total = -lane_of(&sides[row], k);
            for (int column = 0; column < SIZE; column++)
                total += lane_of(&matrix[row * SIZE + column], k) * lane_of(&x[pattern.pivots[column]], k);
            assert_close(cabs(total), 0, 1e-13);
        }
        for (int k = 0; k < LANE_BLOCK; k++)
            assert_close(blocks[row][k], k * x[row].real[0], 1e-13);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(solutions_satisfy_their_equations)};
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
