/* Fitting a model with a dose between two rows of its data. */
#include "learning.h"

/* x decays at a rate of 0.5, and gains 2 at t = 3.37. */
static Table *dosed(Arena *arena) {
    const char *text = "t,x";
    for (int t = 0; t <= 10; t++)
        text =
            arena_printf(arena, "%s;%d,%.17g", text, t, exp(-0.5 * t) + (t > 3) * 2 * exp(-0.5 * (t - 3.37)));
    return written_table(arena, text);
}

static const System *with_dose(Arena *arena, const char *shape, double width) {
    return support_system(
        arena,
        arena_printf(
            arena,
            "state x; parameter k=1; parameter D=2; parameter a=3.37; parameter w=%g; rate x: D*%s - k*x",
            width, shape));
}

static const char *const SHAPES[] = {"max(0, 1 - abs(t - a)/w)/w", "exp(-((t - a)/w)^2)/(w*sqrt(pi))"};

static void a_short_dose_is_weighed(void **state) {
    for (int i = 0; i < COUNT_OF(SHAPES); i++) {
        const TrainResult fit = trained(
            *state, FITTING(with_dose(*state, SHAPES[i], 1e-4), dosed(*state), FREE("k", 0.3), FREE("D", 1)));
        assert_close(fit.model.parameters[0].value, 0.5, 1e-5);
        assert_close(fit.model.parameters[1].value, 2, 1e-5);
    }
}

static void its_time_is_fitted_unless_it_is_too_short(void **state) {
    for (int i = 0; i < COUNT_OF(SHAPES); i++) {
        TrainRequest request =
            FITTING(with_dose(*state, SHAPES[i], 0.05), dosed(*state), FREE("k", 0.3), FREE("a", 3.6));
        assert_close(trained(*state, request).model.parameters[1].value, 3.37, 1e-3);
        request.system = with_dose(*state, SHAPES[i], 1e-4);
        Error error;
        assert_false(train_validate(*state, &request, &error));
        assert_string_equal(error.path, "/model/fit/a");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(a_short_dose_is_weighed),
                                       ARENA_TEST(its_time_is_fitted_unless_it_is_too_short)};
    return RUN_TESTS(tests);
}
