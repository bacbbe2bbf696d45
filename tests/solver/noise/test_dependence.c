/* The tests of residuals: their rate of false alarms, and what they find. */
#include "noise/dependence.h"
#include "support.h"

enum { COUNT = 300, TRIALS = 1000 };

typedef struct {
    double noise[COUNT], input[COUNT];
    int ages[COUNT];
} DrawnSeries;

/* The input takes a step every `held` values, so it is far from white. */
static TestedSeries draw(DrawnSeries *drawn, int count, int held, Random *random) {
    for (int k = 0; k < count; k++) {
        drawn->noise[k] = random_normal(random);
        drawn->input[k] = k % held ? drawn->input[k - 1] : random_uniform(random, 2, 4);
        drawn->ages[k] = k;
    }
    return (TestedSeries){drawn->noise, drawn->ages, count, false};
}

static void white_noise_raises_alarms_at_the_stated_rate(void **state) {
    static const int COUNTS[] = {15, 60, COUNT};
    Random random = {1};
    DrawnSeries drawn;
    for (int i = 0; i < COUNT_OF(COUNTS); i++) {
        int own = 0, other = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            const TestedSeries series = draw(&drawn, COUNTS[i], 10, &random);
            own += dependence_on_own_past(*state, series).p_value < 0.05;
            other += dependence_on_other(*state, series, drawn.input, 1).p_value < 0.05;
        }
        assert_in_range(own, 25, 75);
        assert_in_range(other, 25, 75);
    }
}

static void colour_is_not_blamed_on_an_input(void **state) {
    Random random = {2};
    DrawnSeries drawn;
    int blamed = 0;
    for (int trial = 0; trial < 100; trial++) {
        const TestedSeries series = draw(&drawn, COUNT, 10, &random);
        for (int k = 1; k < COUNT; k++)
            drawn.noise[k] += 0.8 * drawn.noise[k - 1];
        const Dependence own = dependence_on_own_past(*state, series);
        assert_true(own.p_value < 1e-9 && own.share > 0.4 && own.share < 0.8);
        blamed += dependence_on_other(*state, series, drawn.input, 1).p_value < 0.01;
    }
    assert_in_range(blamed, 0, 4);
}

static void a_late_effect_of_an_input_is_found(void **state) {
    Random random = {3};
    DrawnSeries drawn;
    const TestedSeries series = draw(&drawn, COUNT, 10, &random);
    for (int k = 12; k < COUNT; k++)
        drawn.noise[k] += 2 * (drawn.input[k - 12] - 3);
    assert_true(dependence_on_other(*state, series, drawn.input, 1).p_value < 1e-6);
    row_fill(drawn.input, COUNT, 7);
    assert_true(dependence_on_other(*state, series, drawn.input, 1).p_value == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(white_noise_raises_alarms_at_the_stated_rate),
        ARENA_TEST(colour_is_not_blamed_on_an_input),
        ARENA_TEST(a_late_effect_of_an_input_is_found),
    };
    return RUN_TESTS(tests);
}
