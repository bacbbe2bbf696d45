/* Controllers with uneven steps, series with their own times, and events in t. */
#include "controller/closed_loop.h"
#include "support.h"

static const char TRACKER[] = "state x initial=0; control u min=-2 max=2; input r=0; rate x: u + r; running: "
                              "(x - 1)^2 + 0.1*u^2; horizon 4";
static const double TIMES[] = {0, 0.1, 0.2, 0.4, 0.8, 1.5, 2.5, 4}, ORIGIN[] = {0};
enum { STEPS = 7 };

static Scenario tracker(Arena *arena, bool uneven) {
    Scenario scenario = support_scenario(arena, TRACKER);
    scenario.steps = STEPS;
    scenario.times = uneven ? TIMES : NULL;
    scenario.min_series = NEW(arena, Signal, 2);
    scenario.max_series = NEW(arena, Signal, 2);
    return scenario;
}

static Controller *create(Arena *arena, ControllerSpec spec) {
    Error error;
    Controller *controller = controller_create(arena, COPY(arena, ControllerSpec, &spec, 1), NULL, &error);
    if (!controller)
        fail_msg("%s: %s", error.path, error.message);
    return controller;
}

static ControllerReply ask(Controller *controller, ControllerStep step) {
    ControllerReply reply;
    Error error;
    step.deadline_ms = 1e5;
    if (!controller_step(controller, &step, &reply, &error))
        fail_msg("%s: %s", error.path, error.message);
    return reply;
}

static Signal delayed(Arena *arena, Signal signal, double delay) {
    double *times = signal.times ? COPY(arena, double, signal.times, signal.count) : NULL;
    for (int i = 0; times && i < signal.count; i++)
        times[i] += delay;
    signal.times = times;
    return signal;
}

/* As a forecast and as either variable's max, given at creation or in a step on a late clock. */
static void a_step_with_series_is_the_plan(void **state) {
    const double values[STEPS] = {0.3, 0.5, 0.1, 0.9, 0.4, 0.2, 1}, knots[] = {0.05, 0.33, 1.1, 3},
                 late = 1e6;
    const Signal series[] = {{values, .count = STEPS},
                             {values, 4, knots, .hold = HOLD_ZERO},
                             {values, 4, knots, .hold = HOLD_LINEAR}};
    for (int i = 0; i < 2 * 3 * 3; i++) {
        const int role = i / 2 % 3;
        Scenario scenario = tracker(*state, i % 2);
        *(role == 2 ? scenario.settings : &scenario.max_series[role]) = series[i / 6];
        const Plan plan = support_plan(*state, &(PlanRequest){.scenario = scenario}, NULL);
        assert_int_equal(plan.status, PLAN_OPTIMAL);

        Signal changed[3] = {0};
        changed[role] = delayed(*state, series[i / 6], late);
        const ControllerReply replies[] = {
            ask(create(*state, (ControllerSpec){.scenario = scenario}),
                (ControllerStep){0, ORIGIN, .prediction = true}),
            ask(create(*state, (ControllerSpec){.scenario = tracker(*state, i % 2)}),
                (ControllerStep){late, ORIGIN, .changes = {changed + 2, .max_series = changed},
                                 .prediction = true})};
        for (int j = 0; j < 2; j++) {
            assert_int_equal(replies[j].status, PLAN_OPTIMAL);
            for (int k = 0; k < STEPS; k++)
                assert_close(replies[j].controls[k], plan.controls[k], 2e-3);
        }
    }
}

static void a_series_of_bounds_moves_with_the_clock_until_it_is_replaced(void **state) {
    for (ControllerMode mode = 0; mode < MODE_COUNT; mode++) {
        Controller *controller = create(*state, (ControllerSpec){tracker(*state, true), .mode = mode});
        const double accuracy = mode == MODE_REALTIME ? 1e-3 : 1e-5;
        Signal max[2] = {[1] = {(const double[]){0.1, 0.2, 0.3, 0.4}, .count = 4}};
        assert_true(controller_change(controller, &(ControllerChanges){.max_series = max}, &(Error){0}));
        for (int k = 0; k < 6; k++) {
            const ControllerReply reply = ask(controller, (ControllerStep){5 + 0.1 * k, .state = ORIGIN});
            assert_close(reply.control[0], ((double[]){0.1, 0.2, 0.3, 0.3, 0.4, 0.4})[k], accuracy);
            assert_int_equal(reply.cold, k == 0);
        }
        Error error;
        assert_false(
            controller_change(controller, &(ControllerChanges){.min = (double[]){NAN, 0.5}}, &error));
        assert_string_equal(error.path, "/bounds/u");
        const ControllerStep step = {5.6, ORIGIN,
                                     .changes = {.min = (double[]){NAN, 0.35}, .max = (double[]){NAN, 0.7}}};
        assert_close(ask(controller, step).control[0], 0.7, accuracy);
    }
}

static void uneven_steps_shrink_to_the_end(void **state) {
    ClosedLoopRequest request = {.controller = {tracker(*state, true), .shrinking = true, .deadline_ms = 1e5},
                                 .plant = tracker(*state, false)};
    request.plant.steps = 0;
    ClosedLoop loop;
    assert_true(closed_loop_run(*state, &request, NULL, &loop, &(Error){0}));
    assert_int_equal(loop.statuses[PLAN_OPTIMAL], 40);
    assert_close(loop.trajectory.states[40], 1, 1e-3);
}

/* Each adds 1 to x at about t = 6.13, which the nominal plan does not reach. */
static void the_filter_the_delay_and_the_program_see_a_dose(void **state) {
    static const char *const DOSES[] = {"r", "max(0, 1 - abs(t - 6.13)/0.001)/0.001",
                                        "exp(-((t - 6.13)/0.001)^2)/(0.001*sqrt(pi))"};
    const Signal forecast = {(const double[]){0, 1000, 0}, 3, (const double[]){6.129, 6.13, 6.131},
                             .hold = HOLD_LINEAR};
    for (int i = 0; i < COUNT_OF(DOSES) * MODE_COUNT; i++) {
        ControllerSpec spec = {
            support_scenario(
                *state,
                arena_printf(
                    *state,
                    "state x initial=0; control u; input r=0; rate x: u + %s; running: x^2 + u^2; horizon 4",
                    DOSES[i / 2])),
            .mode = i % 2};
        spec.scenario.steps = 10;
        if (i / 2 == 0)
            spec.scenario.settings[0] = forecast;
        Controller *controller = create(*state, spec);
        const ControllerReply reply = ask(controller, (ControllerStep){6, ORIGIN, .prediction = true});
        assert_int_equal(reply.status, spec.mode == MODE_CONVERGED ? PLAN_OPTIMAL : PLAN_APPROXIMATE);
        assert_close(reply.prediction.states[1], 1 + 0.4 * reply.control[0], 1e-5);
        assert_close(ask(controller, (ControllerStep){6.4, .applied = ORIGIN}).estimate[0], 1, 1e-5);
        spec.delay = 0.4;
        assert_close(
            ask(create(*state, spec), (ControllerStep){6, ORIGIN, .prediction = true}).prediction.states[0],
            1, 1e-5);
    }
}

static void a_loop_reports_what_is_exceeded_between_its_nodes(void **state) {
    static const char *const LIMITS[] = {"state x initial=0 max=0.25",
                                         "state x initial=0; path: 2*x <= 1.25"};
    for (int i = 0; i < 2; i++) { /* x = sin(pi t), which is 0 at every node */
        const char *plant =
            arena_printf(*state, "%s; control u; input r=0; rate x: pi*cos(pi*t); horizon 3", LIMITS[i]);
        ClosedLoopRequest request = {.controller = {.scenario = tracker(*state, false)},
                                     .plant = support_scenario(*state, plant)};
        request.plant.steps = 3;
        ClosedLoop loop;
        assert_true(closed_loop_run(*state, &request, NULL, &loop, &(Error){0}));
        assert_close(loop.violation, 0.75, 1e-6);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_step_with_series_is_the_plan),
        ARENA_TEST(a_series_of_bounds_moves_with_the_clock_until_it_is_replaced),
        ARENA_TEST(uneven_steps_shrink_to_the_end),
        ARENA_TEST(the_filter_the_delay_and_the_program_see_a_dose),
        ARENA_TEST(a_loop_reports_what_is_exceeded_between_its_nodes),
    };
    return RUN_TESTS(tests);
}
