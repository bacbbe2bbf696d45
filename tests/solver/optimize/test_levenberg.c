#include "base/numbers.h"
#include "optimize/levenberg.h"
#include "support.h"

enum { SHARED = 5, BLOCKS = 150, BLOCK = 3, ROWS_PER_BLOCK = 7, ROWS = BLOCKS * ROWS_PER_BLOCK };
enum { UNKNOWNS = SHARED + BLOCKS * BLOCK };

static void dense_multiply(Rows jacobian, const double *vector, double *product) {
    row_fill(product, UNKNOWNS, 0);
    for (int row = 0; row < ROWS; row++) {
        double inner = 0;
        for (int i = 0; i < UNKNOWNS; i++)
            inner += jacobian[row][i] * vector[i];
        for (int i = 0; i < UNKNOWNS; i++)
            product[i] += jacobian[row][i] * inner;
    }
}

static void check_against_dense(Arena *arena, size_t max_kept, bool single, int parts) {
    const double slack = single ? 1e7 : 1;
    Random random = {1};
    int ends[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        ends[i] = (i + 1) * ROWS_PER_BLOCK;
    NormalEquations *normal = normal_create(
        arena, (BlockStructure){SHARED, BLOCKS, BLOCK, ROWS, .block_ends = ends, .parts = parts}, max_kept);
    Rows jacobian = rows_create(arena, ROWS, UNKNOWNS),
         v = support_random_rows(arena, 6, UNKNOWNS, 0.1, 1, &random);
    double *vector = v[0], *extra = v[1], *fast = v[2], *plain = v[3], *solution = v[4], *gradient = v[5];
    row_fill(gradient, UNKNOWNS, 0);
    normal_clear(normal, single);
    for (int row = 0; row < ROWS; row++) {
        const double residual = random_normal(&random);
        double *entries = normal_add_row(normal, residual);
        for (int i = 0; i < SHARED + BLOCK; i++) {
            const int column = i < SHARED ? i : i + row / ROWS_PER_BLOCK * BLOCK;
            jacobian[row][column] = entries[i] = random_normal(&random);
            gradient[column] += entries[i] * residual;
        }
    }
    normal_finish(normal);
    normal_multiply(normal, vector, fast);
    dense_multiply(jacobian, vector, plain);
    for (int i = 0; i < UNKNOWNS; i++) {
        assert_close(fast[i], plain[i], slack * 1e-11);
        assert_close(normal_gradient(normal)[i], gradient[i], 1e-11);
        solution[i] = plain[i] + extra[i] * vector[i];
    }
    assert_true(normal_factor(normal, extra, NULL));
    normal_solve(normal, solution);
    for (int i = 0; i < UNKNOWNS; i++)
        assert_close(solution[i], vector[i], slack * 1e-10);

    assert_int_equal(normal_keeps_jacobian(normal), max_kept > 0);
    if (max_kept == 0)
        return;
    normal_pull_back(normal, COPY(arena, double, normal_residuals(normal), ROWS), vector, fast);
    for (int i = 0; i < UNKNOWNS; i++)
        assert_close(fast[i], gradient[i] - plain[i], 1e-11); /* whatever the precision of J'J */
}

static void eliminating_blocks_matches_dense_algebra(void **state) {
    for (int parts = 1; parts <= 16; parts *= 4)
        for (int single = 0; single <= 1; single++) {
            check_against_dense(*state, 0, single, parts);
            check_against_dense(*state, 1 << 20, single, parts);
        }
}

/* A polynomial through exact points, in powers: linear, but with nearly dependent columns. */
enum { POWERS = 60, POINTS = 500 };

static double power_at(int point, int power) {
    return pow((double)point / POINTS, power);
}

static bool evaluate_polynomial(void *latest, const double *x, double *residuals) {
    for (int k = 0; k < POINTS; k++) {
        residuals[k] = -sin(6.0 * k / POINTS);
        for (int i = 0; i < POWERS; i++)
            residuals[k] += x[i] * power_at(k, i);
    }
    memmove(latest, residuals, POINTS * sizeof *residuals);
    return true;
}

static bool linearize_polynomial(void *latest, NormalEquations *normal) {
    for (int k = 0; k < POINTS; k++) {
        double *row = normal_add_row(normal, ((double *)latest)[k]);
        for (int i = 0; i < POWERS; i++)
            row[i] = power_at(k, i);
    }
    return true;
}

static void single_precision_does_not_stall_an_exact_fit(void **state) {
    double x[POWERS] = {0}, residuals[POINTS];
    const LeastSquares problem = {{.shared = POWERS, .residuals = POINTS},
                                  evaluate_polynomial,
                                  linearize_polynomial,
                                  residuals,
                                  .uniform_scale = true};
    Levenberg *solver = levenberg_create(*state, problem, NULL);
    evaluate_polynomial(residuals, x, residuals);
    for (int step = 0; step < 12; step++)
        levenberg_step(solver, x, 0);
    for (int k = 0; k < POINTS; k++)
        assert_close(residuals[k], 0, 1e-4);
}

/* In runs of four blocks, the last two unknowns are tied. A vector whose copies agree comes back from its
 * product. */
static void tied_unknowns_are_solved_for_once(void **state) {
    Random random = {2};
    int ends[BLOCKS];
    bool continues[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) {
        ends[i] = (i + 1) * ROWS_PER_BLOCK;
        continues[i] = i % 4 < 3 && i + 1 < BLOCKS;
    }
    const BlockStructure structure = {SHARED, BLOCKS, BLOCK, ROWS, ends, 2, .continues = continues};
    NormalEquations *normal = normal_create(*state, structure, 0);
    normal_clear(normal, false);
    for (int row = 0; row < ROWS; row++) {
        double *entries = normal_add_row(normal, 1);
        for (int i = 0; i < SHARED + BLOCK; i++)
            entries[i] = random_normal(&random);
    }
    normal_finish(normal);
    Rows v = support_random_rows(*state, 3, UNKNOWNS, 0.1, 1, &random);
    double *vector = v[0], *extra = v[1], *product = v[2];
    for (int i = SHARED + BLOCK; i < UNKNOWNS; i++)
        if ((i - SHARED) % BLOCK > 0 && continues[(i - SHARED) / BLOCK - 1])
            vector[i] = vector[i - BLOCK];
    normal_multiply(normal, vector, product);
    for (int i = 0; i < UNKNOWNS; i++)
        product[i] += extra[i] * vector[i];
    product[SHARED + 1] += 5; /* only the copies' sum counts */
    product[SHARED + 1 + BLOCK] -= 5;
    assert_true(normal_factor(normal, extra, NULL));
    normal_solve(normal, product);
    for (int i = 0; i < UNKNOWNS; i++)
        assert_close(product[i], vector[i], 1e-10);
}

static void a_nan_does_not_factor(void **state) {
    NormalEquations *normal = normal_create(*state, (BlockStructure){.shared = 3}, 0);
    normal_clear(normal, false);
    normal_finish(normal);
    assert_true(normal_factor(normal, (double[]){1, 1, 1}, NULL));
    assert_false(normal_factor(normal, (double[]){NAN, 1, 1}, NULL));
}

/* Rosenbrock's valley, with the second unknown in `unit`s, and undefined where the first is past `wall`. */
typedef struct {
    double unit, wall, x[2];
    int steps;
} Valley;

static void valley_residuals(const Valley *valley, double *residuals) {
    residuals[0] = 100 * (valley->x[1] * valley->unit - square(valley->x[0]));
    residuals[1] = 1 - valley->x[0];
}

static bool evaluate(void *context, const double *x, double *residuals) {
    Valley *valley = context;
    memcpy(valley->x, x, sizeof valley->x);
    valley_residuals(valley, residuals);
    return x[0] < valley->wall;
}

static bool linearize(void *context, NormalEquations *normal) {
    const Valley *valley = context;
    double residuals[2];
    valley_residuals(valley, residuals);
    double *row = normal_add_row(normal, residuals[0]);
    row[0] = -200 * valley->x[0];
    row[1] = 100 * valley->unit;
    normal_add_row(normal, residuals[1])[0] = -1;
    return true;
}

static StepOutcome descend(Arena *arena, Valley *valley, LeastSquares problem, const Monitor *monitor) {
    double x[] = {-1.2, 1 / valley->unit}, residuals[2];
    problem.structure = (BlockStructure){.shared = 2, .residuals = 2};
    problem.evaluate = evaluate;
    problem.linearize = linearize;
    problem.context = valley;
    evaluate(valley, x, residuals);
    Levenberg *solver = levenberg_create(arena, problem, monitor);
    StepOutcome outcome = STEP_TAKEN;
    for (; outcome == STEP_TAKEN && valley->steps < 500; valley->steps++)
        outcome = levenberg_step(solver, x, 1e-20);
    assert_memory_equal(x, valley->x, sizeof x);
    return outcome;
}

static void a_curved_valley_is_followed_in_any_units(void **state) {
    for (int power = -8; power <= 8; power += 8) {
        Valley valley = {.unit = pow(10, power), .wall = INFINITY};
        assert_int_equal(descend(*state, &valley, (LeastSquares){0}, NULL), STEP_CONVERGED);
        assert_close(valley.x[0], 1, 1e-9);
        assert_close(valley.x[1] * valley.unit, 1, 1e-9);
        assert_in_range(valley.steps, 1, 40);
    }
}

static void bounds_and_priors_move_the_minimum(void **state) {
    Valley valley = {.unit = 1, .wall = INFINITY};
    const LeastSquares bounded = {.lower = (double[]){-2, -INFINITY}, .upper = (double[]){0.5, INFINITY}};
    assert_int_equal(descend(*state, &valley, bounded, NULL), STEP_CONVERGED);
    assert_true(valley.x[0] == 0.5);
    assert_close(valley.x[1], 0.25, 1e-8);

    const LeastSquares held = {.prior_weight = (double[]){3, 0}, .prior_mean = (double[]){2, 0}};
    assert_int_equal(descend(*state, &valley, held, NULL), STEP_CONVERGED);
    assert_close(valley.x[0], (1 + 3 * 2) / 4., 1e-6);
}

static void neither_a_wall_nor_a_stop_is_convergence(void **state) {
    Valley valley = {.unit = 1, .wall = 0.5};
    assert_int_equal(descend(*state, &valley, (LeastSquares){0}, NULL), STEP_STUCK);
    valley.steps = 0;
    assert_int_equal(descend(*state, &valley, (LeastSquares){0}, &(Monitor){.deadline = 1e-9}), STEP_STOPPED);
}

static void a_joint_prior_adds_the_derivatives_of_its_cost(void **state) {
    const GaussianPrior prior = {3, (double[]){0, 1, -2}, (double[]){0, 0, 0, 0, 2, -1, 0, -1, 3}, 0};
    NormalEquations *normal = normal_create(*state, (BlockStructure){3, .residuals = 1}, 0);
    double x[] = {5, 0.3, 0.7}, product[3];
    normal_clear(normal, false);
    normal_add_row(normal, 0);
    normal_finish(normal);
    prior_add(&prior, 4, x, normal);
    normal_multiply(normal, (double[]){1, 1, 2}, product);
    for (int i = 0; i < 3; i++) {
        x[i] += 1;
        const double above = prior_cost(&prior, x);
        x[i] -= 2;
        assert_close(normal_gradient(normal)[i], 4 * (above - prior_cost(&prior, x)) / 2, 1e-12);
        x[i] += 1;
        assert_close(product[i], i == 2 ? 20 : 0, 1e-12);
        assert_int_equal(prior_covers(&prior, i), i > 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(eliminating_blocks_matches_dense_algebra),
        ARENA_TEST(single_precision_does_not_stall_an_exact_fit),
        ARENA_TEST(tied_unknowns_are_solved_for_once),
        ARENA_TEST(a_nan_does_not_factor),
        ARENA_TEST(a_curved_valley_is_followed_in_any_units),
        ARENA_TEST(bounds_and_priors_move_the_minimum),
        ARENA_TEST(a_joint_prior_adds_the_derivatives_of_its_cost),
        ARENA_TEST(neither_a_wall_nor_a_stop_is_convergence),
    };
    return RUN_TESTS(tests);
}
