/* Planned products against the three plain loops. */
#include "base/numbers.h"
#include "sparse/product.h"
#include "support.h"

/* Random entries within `band` of the diagonal, and in the last column. */
static double *banded(Arena *arena, const FactorRow *rows, int count, int columns, int band, Random *random) {
    double *matrix = NEW(arena, double, (size_t)count *product_width(columns));
    for (int i = 0; i < count; i++)
        for (int j = 0; j < columns; j++)
            if (abs(i - j) <= band || j == columns - 1) {
                set_add(rows[i].columns, j);
                matrix[rows[i].offset + j] = random_uniform(random, -1, 1);
            }
    return matrix;
}

static void products_are_right_for_every_shape(void **state) {
    Random random = {1};
    for (int trial = 0; trial < 60; trial++) {
        const int rows = 1 + random_index(&random, 90), columns = 1 + random_index(&random, 90),
                  depth = 1 + random_index(&random, 90), width = product_width(columns);
        const FactorRow *of_a = product_rows(*state, 0, depth, rows),
                        *of_b = product_rows(*state, 0, depth, columns);
        const double *a = banded(*state, of_a, depth, rows, trial % 2 ? 3 : 90, &random),
                     *b = banded(*state, of_b, depth, columns, trial % 3 ? 5 : 90, &random),
                     *start = support_random_rows(*state, 1, rows * width, -1, 1, &random)[0];
        const ProductShape shape = {
            random_index(&random, rows), rows, columns, trial % 5 < 2, depth, of_a, of_b};
        const SparseProduct product = product_plan(*state, shape);
        double *fresh = COPY(*state, double, start, rows *width),
               *added = COPY(*state, double, start, rows *width);
        product_run(&product, (ProductOperands){a, b, NULL, fresh, width});
        product_run(&product, (ProductOperands){a, b, added, added, width});
        for (int i = 0; i < rows; i++)
            for (int j = 0; j < columns && (j <= i || !shape.lower); j++) {
                double sum = 0;
                for (int k = 0; k < depth; k++)
                    sum += a[of_a[k].offset + i] * b[of_b[k].offset + j];
                const int at = i * width + j;
                assert_close(fresh[at], i < shape.first_row ? start[at] : sum, 1e-13);
                assert_close(added[at], start[at] + (i < shape.first_row ? 0 : sum), 1e-13);
            }
    }
}

static void a_banded_factor_costs_a_fraction_of_a_dense_one(void **state) {
    enum { SIZE = 400 };
    const FactorRow *narrow = product_rows(*state, 0, SIZE, SIZE), *dense = NEW(*state, FactorRow, SIZE);
    banded(*state, narrow, SIZE, SIZE, 2, &(Random){1});
    for (int side = 0; side < 2; side++) {
        const ProductShape shape = {0, SIZE, SIZE, false, SIZE, side ? narrow : dense, side ? dense : narrow};
        assert_true(product_plan(*state, shape).multiplications < pow(SIZE, 3) / 8);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(products_are_right_for_every_shape),
        ARENA_TEST(a_banded_factor_costs_a_fraction_of_a_dense_one),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
