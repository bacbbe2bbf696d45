/* Every operation's enclosure, against its values. */
#include "base/numbers.h"
#include "expr/interval.h"
#include "support.h"

static Interval random_interval(Random *random) {
    const double low = random_uniform(random, -8, 8);
    return (Interval){low, low + pow(10, random_uniform(random, -3, 1.2))};
}

static void enclosures_hold_every_value_and_shrink_to_it(void **state) {
    (void)state;
    Random random = {1};
    for (Op op = OP_ADD; op < OP_COUNT; op++) {
        for (int trial = 0; trial < 500; trial++) {
            const double whole = rint(random_uniform(&random, -4, 4));
            const Interval a = random_interval(&random),
                           b = trial % 2 ? random_interval(&random) : (Interval){whole, whole};
            const Interval range = op_enclose(op, a, b);
            for (int i = 0; i < 20; i++) {
                const double value = op_apply(op, random_uniform(&random, a.min, a.max),
                                              random_uniform(&random, b.min, b.max));
                if (isfinite(value) &&
                    !(value >= range.min - 1e-14 * fabs(value) && value <= range.max + 1e-14 * fabs(value)))
                    fail_msg("operation %d gives %g, outside [%g, %g]", op, value, range.min, range.max);
            }
        }
        const Interval narrow = op_enclose(op, (Interval){0.4, 0.4 + 1e-9}, (Interval){2, 2 + 1e-9});
        assert_true(narrow.max - narrow.min < 1e-8);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(enclosures_hold_every_value_and_shrink_to_it)};
    return RUN_TESTS(tests);
}
