#include "optimize/descent.h"
#include "support.h"

/* Worked by hand, for f(x) = x^2 / 2 from x = 1 at a rate of 0.1. */
static void two_steps_follow_each_rule(void **state) {
    static const double EXPECTED[][2] = {[DESCENT_ADAM] = {0.9, 0.80041223},
                                         [DESCENT_SGD] = {0.9, 0.81},
                                         [DESCENT_MOMENTUM] = {0.9, 0.72},
                                         [DESCENT_NESTEROV] = {0.81, 0.5751}};
    for (int rule = 0; rule < COUNT_OF(EXPECTED); rule++) {
        Descent descent = descent_create(*state, (DescentRule)rule, 1);
        double x = 1;
        for (int step = 0; step < 2; step++) {
            descent_step(&descent, 0.1, (double[]){x}, &x);
            assert_close(x, EXPECTED[rule][step], 1e-8);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(two_steps_follow_each_rule)};
    return RUN_TESTS(tests);
}
