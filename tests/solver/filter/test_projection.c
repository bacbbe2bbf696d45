/* Keeping a belief within bounds. */
#include "base/numbers.h"
#include "filter/projection.h"
#include "support.h"

enum { SIZE = 7 };

static Belief random_belief(Arena *arena, int rank, Random *random) {
    const Belief belief = belief_create(arena, SIZE);
    Rows factor = support_random_rows(arena, SIZE + 1, LANE_BLOCK, -1, 1, random);
    for (int i = 0; i < SIZE; i++) {
        belief.mean[i] = 3 * factor[SIZE][i];
        for (int j = 0; j < SIZE; j++)
            for (int k = 0; k < rank; k++)
                belief.covariance[i * SIZE + j] += factor[i][k] * factor[j][k];
    }
    return belief;
}

/* Hildreth's method: slow, and plainly right. */
static void project_slowly(Belief belief, const double *lower, const double *upper) {
    double multipliers[SIZE] = {0};
    for (int sweep = 0; sweep < 20000; sweep++)
        for (int i = 0; i < SIZE; i++) {
            const double variance = belief_variance(belief, i),
                         free = belief.mean[i] - variance * multipliers[i];
            const double change = (clamp(free, lower[i], upper[i]) - free) / variance - multipliers[i];
            multipliers[i] += change;
            for (int j = 0; j < SIZE; j++)
                belief.mean[j] += change * belief.covariance[i * SIZE + j];
        }
}

static void it_finds_the_most_likely_point(void **state) {
    Random random = {1};
    const Projection work = projection_create(*state, SIZE);
    const double lower[SIZE] = {-1, -1, 0, 0, -INFINITY, 0.5, -INFINITY},
                 upper[SIZE] = {1, 1, INFINITY, 2, 0, 0.5, INFINITY};
    for (int trial = 0; trial < 30; trial++) {
        const Belief belief = random_belief(*state, SIZE + 1, &random), plain = belief_create(*state, SIZE);
        belief_copy(plain, belief);
        belief_project(belief, lower, upper, &work);
        project_slowly(plain, lower, upper);
        for (int i = 0; i < SIZE; i++)
            assert_close(belief.mean[i], plain.mean[i], 1e-6);
    }
}

static void a_singular_belief_ends_within_bounds_too(void **state) {
    Random random = {2};
    const Projection work = projection_create(*state, SIZE);
    const double lower[SIZE] = {0}, upper[SIZE] = {1, 1, 1, 1, 1, 1, 1};
    for (int rank = 0; rank < SIZE; rank++) {
        const Belief belief = random_belief(*state, rank, &random);
        belief_project(belief, lower, upper, &work);
        for (int i = 0; i < SIZE; i++)
            assert_true(belief.mean[i] >= 0 && belief.mean[i] <= 1);
    }
}

static void a_root_gives_back_its_covariance(void **state) {
    Random random = {3};
    for (int rank = 0; rank <= SIZE; rank++) {
        const Belief belief = random_belief(*state, rank, &random);
        double root[SIZE * SIZE];
        covariance_root(SIZE, belief.covariance, root);
        for (int i = 0; i < SIZE * SIZE; i++) {
            double product = 0;
            for (int k = 0; k < SIZE; k++)
                product += root[i / SIZE * SIZE + k] * root[i % SIZE * SIZE + k];
            assert_close(product, belief.covariance[i], 1e-7);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(it_finds_the_most_likely_point),
        ARENA_TEST(a_singular_belief_ends_within_bounds_too),
        ARENA_TEST(a_root_gives_back_its_covariance),
    };
    return RUN_TESTS(tests);
}
