/* The parts of the search for a sequence. tests/api/test_values.py holds whole plans to brute force. */
#include "compile/compile.h"
#include "controller/controller.h"
#include "integer/convexify.h"
#include "integer/frontier.h"
#include "integer/values.h"
#include "support.h"

static const double LEVELS[] = {-1, 0.5, 2, 3};

/* The first control takes so many of the levels. */
static Scenario stepped(Arena *arena, const char *text, int levels, double dwell) {
    SystemSpec spec = support_spec(arena, text);
    spec.controls[0].values = LEVELS;
    spec.controls[0].value_count = levels;
    spec.controls[0].min_dwell = dwell;
    Scenario scenario;
    assert_true(
        scenario_init(arena, system_compile(arena, &spec, &(Error){0}), NULL, &scenario, &(Error){0}));
    return scenario;
}

static void the_relaxation_is_the_mean_over_the_values(void **state) {
    const Scenario source =
        stepped(*state,
                "state x initial=1; control u; control v; rate x: x*sin(u*v)/(1 + x^2) - u;"
                "running: v - exp(u)*u + x; horizon 1",
                COUNT_OF(LEVELS), 0);
    const System *plain = source.system, *relaxed = convexify(*state, &source, true).system;
    assert_int_equal(relaxed->spec.control_count, 4);
    const double weights[] = {0.1, 0.2, 0.3, 0.4};
    double mean = 0, rate = 0, cost = 0;
    for (int i = 0; i < COUNT_OF(LEVELS); i++) {
        const double *values = graph_evaluate(*state, plain->graph, (double[]){0.7, LEVELS[i], 1.3, 0});
        mean += weights[i] * LEVELS[i];
        rate += weights[i] * values[*plain->dynamics];
        cost += weights[i] * values[plain->running_cost];
    }
    const double *values = graph_evaluate(*state, relaxed->graph, (double[]){0.7, mean, 1.3, 0.2, 0.3, 0});
    assert_close(values[*relaxed->dynamics], rate, 1e-13);
    assert_close(values[relaxed->running_cost], cost, 1e-13);
    assert_close(values[relaxed->constraints[0].value], weights[0], 1e-13);
    assert_close(values[relaxed->constraints[1].value], weights[3], 1e-13);
}

static void a_control_that_enters_linearly_needs_no_weights(void **state) {
    const Scenario source = stepped(*state, "state x; control u; rate x: u*sin(x); horizon 1", 4, 0);
    assert_ptr_equal(convexify(*state, &source, true).system, source.system);
}

static void a_frontier_keeps_what_sorting_would(void **state) {
    Random random = {1};
    for (int round = 0; round < 300; round++) {
        const int count = 1 + round % 60, width = 1 + (int)random_uniform(&random, 0, 40);
        Frontier frontier = frontier_create(*state, 1, count);
        for (int i = 0; i < count; i++)
            frontier.rows[0][frontier.chosen[i] = i] = floor(random_uniform(&random, 0, 1 + round % 37));
        double *sorted = COPY(*state, double, frontier.rows[0], count);
        qsort(sorted, (size_t)count, sizeof *sorted, compare_doubles);
        frontier_keep_best(&frontier, count, width, frontier.rows[0]);
        qsort(frontier.rows[0], (size_t)frontier.count, sizeof *sorted, compare_doubles);
        assert_int_equal(frontier.count, min_int(count, width));
        assert_memory_equal(frontier.rows[0], sorted, (size_t)frontier.count * sizeof *sorted);
    }
}

static void rounding_a_series_keeps_its_mean(void **state) {
    enum { COUNT = 400 };
    const Variable *control = stepped(*state, "state x; control u; rate x: u", 2, 5).system->spec.controls;
    double times[COUNT + 1], series[COUNT], mean = 0;
    for (int k = 0; k <= COUNT; k++)
        times[k] = k;
    row_fill(series, COUNT, 0.1);
    values_round_series(control, times, series, COUNT);
    for (int k = 0; k < COUNT; k++)
        mean += series[k] / COUNT;
    assert_close(mean, 0.1, 0.02);
}

static void steps_stay_within_what_was_set_aside(void **state) {
    for (ControllerMode mode = 0; mode < MODE_COUNT; mode++) {
        Arena *arena = arena_create(1 << 28);
        ControllerSpec spec = {
            stepped(*state,
                    "state x initial=1; state v initial=0; control u; control w min=-1 max=1;"
                    "rate x: v; rate v: u + w - sin(x); running: x^2 + u^2 + w^2; horizon 2",
                    3, 0.3),
            mode, .deadline_ms = 1e5};
        spec.scenario.steps = 12;
        Controller *controller = controller_create(arena, &spec, NULL, &(Error){0});
        arena_create_gauge(arena); /* so that the peak starts afresh */
        const size_t peak = arena_usage(arena).peak;
        for (int k = 0; k < 8; k++) {
            ControllerReply reply;
            assert_true(controller_step(controller, &(ControllerStep){NAN, .state = (double[]){cos(k), 0.1}},
                                        &reply, &(Error){0}));
            assert_int_equal(reply.status, PLAN_APPROXIMATE);
        }
        assert_int_equal(arena_usage(arena).peak, peak);
        arena_destroy(arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_relaxation_is_the_mean_over_the_values),
        ARENA_TEST(a_control_that_enters_linearly_needs_no_weights),
        ARENA_TEST(a_frontier_keeps_what_sorting_would),
        ARENA_TEST(rounding_a_series_keeps_its_mean),
        ARENA_TEST(steps_stay_within_what_was_set_aside),
    };
    return RUN_TESTS(tests);
}
