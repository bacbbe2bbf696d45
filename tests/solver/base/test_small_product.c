/* Products of every remainder of rows and columns, against plain loops. */
#include "base/small_product.h"
#include "support.h"

static void check_product(Arena *arena, SmallProduct p, Random *random) {
    const int entries = p.rows * p.width;
    p.a = support_random_rows(arena, 1, p.rows * p.depth, -1, 1, random)[0];
    p.b = support_random_rows(arena, 1, p.depth * p.width, -1, 1, random)[0];
    const double *before = support_random_rows(arena, 1, entries, -1, 1, random)[0];
    p.c = COPY(arena, double, before, entries);
    small_product(p);
    for (int at = 0; at < entries; at++) {
        const int i = at / p.width;
        double sum = p.add ? before[at] : 0;
        for (int k = 0; k < p.depth; k++)
            sum += p.a[p.transposed ? k * p.rows + i : i * p.depth + k] * p.b[k * p.width + at % p.width];
        assert_close(p.c[at], sum, 1e-13);
    }
}

static void test_products(void **state) {
    Random random = {1};
    for (int i = 0; i < 200; i++) {
        const int most = i % 10 ? 14 : 60;
        check_product(*state,
                      (SmallProduct){1 + random_index(&random, most), 1 + random_index(&random, most),
                                     1 + random_index(&random, 40), .transposed = random_index(&random, 2),
                                     .add = random_index(&random, 2)},
                      &random);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(test_products)};
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
