/* Controllers, in closed loop and step by step. */
#include "controller/closed_loop.h"
#include "support.h"

#ifdef __SANITIZE_ADDRESS__
int __sanitizer_install_malloc_and_free_hooks(void (*)(const volatile void *, size_t),
                                              void (*)(const volatile void *));
#endif

#define PENDULUM_RATES \
    "parameter g=4; parameter push=0; parameter goal=0; rate x: v; rate v: g*sin(x) + u + push; "
static const char PENDULUM[] =
    "state x initial=0.5 min=-1 max=1; state v initial=0; control u min=-5 max=5; " PENDULUM_RATES
    "output tip: sin(x); running: 10*(x - goal)^2 + v^2 + 0.01*u^2; terminal: 5*(x - goal)^2; horizon 1";
enum { G, PUSH_SETTING };

static Scenario scenario_of(Arena *arena, const char *system, int steps) {
    Scenario scenario;
    assert_true(scenario_init(arena, support_system(arena, system), NULL, &scenario, &(Error){0}));
    scenario.steps = steps;
    return scenario;
}

static Signal constant(Arena *arena, double value) {
    return (Signal){COPY(arena, double, &value, 1), .count = 1};
}

static ClosedLoopRequest loop_of(Arena *arena, const char *system, ControllerMode mode, double duration) {
    ClosedLoopRequest request = {.controller = {scenario_of(arena, system, 20), .mode = mode},
                                 .plant = scenario_of(arena, system, 0)};
    request.plant.horizon = (Horizon){duration, duration, NAN};
    return request;
}

static ClosedLoop run(Arena *arena, const ClosedLoopRequest *request) {
    ClosedLoop loop;
    Error error;
    if (!closed_loop_run(arena, request, NULL, &loop, &error))
        fail_msg("%s: %s", error.path, error.message);
    return loop;
}

static double last(const ClosedLoop *loop, int state) {
    return loop->trajectory.states[(state + 1) * loop->trajectory.nodes - 1];
}

static Controller *create(Arena *arena, const char *system, ControllerMode mode) {
    const ControllerSpec spec = {scenario_of(arena, system, 20), .mode = mode};
    Controller *controller = controller_create(arena, &spec, NULL, &(Error){0});
    assert_non_null(controller);
    return controller;
}

static ControllerReply ask(Controller *controller, ControllerStep step) {
    ControllerReply reply;
    Error error;
    if (!controller_step(controller, &step, &reply, &error))
        fail_msg("%s: %s", error.path, error.message);
    assert_true(isfinite(reply.control[0]));
    return reply;
}

#define AT(t, ...)                           \
    .time = (t), .state = (const double[]) { \
        __VA_ARGS__                          \
    }

static void a_converged_step_is_the_plan(void **state) {
    Controller *controller = create(*state, PENDULUM, MODE_CONVERGED);
    Random random = {1};
    for (int k = 0; k < 10; k++) {
        PlanRequest request = {scenario_of(*state, PENDULUM, 20),
                               .substeps = controller_integration(controller).substeps};
        request.scenario.initial[0] = random_uniform(&random, 0.3, 0.5);
        request.scenario.initial[1] = random_uniform(&random, -0.3, 0);
        Plan plan;
        assert_true(plan_solve(*state, &request, NULL, &plan, &(Error){0}));
        const ControllerReply reply =
            ask(controller, (ControllerStep){0.013 * k, request.scenario.initial, .prediction = true});
        assert_int_equal(reply.status, PLAN_OPTIMAL);
        assert_int_equal(reply.cold, k == 0);
        for (int i = 0; i < 20; i++)
            assert_close(reply.controls[i], plan.controls[i], 1e-4);
        assert_close(reply.prediction.time[20], 0.013 * k + 1, 1e-12);
        assert_close(reply.prediction.outputs[20], sin(plan.trajectory.states[20]), 1e-5);
    }
}

static void real_time_steps_control_as_well_as_converged_ones(void **state) {
    ClosedLoopRequest request = loop_of(*state, PENDULUM, MODE_CONVERGED, 4);
    request.plant.settings[G] = constant(*state, 4.5);
    const ClosedLoop converged = run(*state, &request);
    request.controller.mode = MODE_REALTIME;
    const ClosedLoop quick = run(*state, &request);
    assert_int_equal(converged.statuses[PLAN_OPTIMAL], 80);
    assert_int_equal(quick.statuses[PLAN_APPROXIMATE], 80);
    assert_close(quick.cost / converged.cost, 1, 2e-3);
    assert_close(last(&quick, 0), 0, 1e-3);
}

static void a_shrinking_horizon_follows_the_plan_to_its_end(void **state) {
    const char *systems[] = {
        "state x initial=0 final=1; state v initial=0 final=0; control u; rate x: v; rate v: u - t*v; "
        "running: u^2; horizon 2",
        "discrete; state x initial=3 final=0; control u; rate x: 1.1*x + u; running: u^2 + x^2; horizon 20"};
    for (int i = 0; i < COUNT_OF(systems); i++)
        for (ControllerMode mode = 0; mode < MODE_COUNT; mode++) {
            ClosedLoopRequest request = loop_of(*state, systems[i], mode, i ? 22 : 2.2);
            request.controller.shrinking = true;
            Plan plan;
            assert_true(plan_solve(*state, &(PlanRequest){.scenario = request.controller.scenario}, NULL,
                                   &plan, &(Error){0}));
            const ClosedLoop loop = run(*state, &request);
            for (int k = 0; k < 22; k++)
                assert_close(loop.controls[k], plan.controls[k < 20 ? k : 19], 5e-3);
            assert_int_equal(loop.statuses[PLAN_FINISHED], 2);
        }
}

static void the_filter_works_from_a_noisy_output_and_a_wrong_start(void **state) {
    ClosedLoopRequest request = loop_of(*state, PENDULUM, MODE_REALTIME, 5);
    request.plant.initial[0] = 0.3;
    request.plant.initial[1] = 0.4;
    request.measured = (const bool[]){false, false, true};
    request.noise = (const double[]){0, 0, 0.002};
    const ClosedLoop loop = run(*state, &request);
    assert_close(last(&loop, 0), 0, 0.01);
    assert_close(last(&loop, 1), 0, 0.05);
}

static void a_disturbance_estimate_removes_the_offset(void **state) {
    const char *system = "state x initial=0.5; state v initial=0; control u min=-5 max=5; " PENDULUM_RATES
                         "running: 10*x^2 + v^2 + 1e-6*u^2; horizon 1";
    double *estimated[] = {NULL, (double[]){0, NAN, 0, 0, 0, 0}, (double[]){0, 0, 0, 0, NAN, 0}};
    for (int i = 0; i < 3; i++)
        for (int partial = 0; partial < 2; partial++) {
            ClosedLoopRequest request = loop_of(*state, system, MODE_REALTIME, 12);
            request.plant.settings[PUSH_SETTING] = constant(*state, 1);
            request.measured = (const bool[]){true, !partial};
            request.controller.estimator.disturbances = estimated[i];
            const ClosedLoop loop = run(*state, &request);
            assert_true(i == 0 ? last(&loop, 0) > 5e-3 : fabs(last(&loop, 0)) < 1e-4);
        }
}

static void a_known_delay_only_postpones_the_response(void **state) {
    const char *system = "state x initial=1; state v initial=0; control u min=-3 max=3; rate x: v; rate v: "
                         "u; running: 10*x^2 + 0.01*u^2; horizon 1";
    ClosedLoopRequest request = loop_of(*state, system, MODE_CONVERGED, 3);
    const ClosedLoop prompt = run(*state, &request);
    request.controller.delay = 0.2;
    const ClosedLoop late = run(*state, &request);
    for (int k = 0; k < 60; k++)
        assert_close(late.controls[k], k < 4 ? 0 : prompt.controls[k - 4], 1e-3);
}

static void a_forecast_moves_along_and_changes_last(void **state) {
    const char *system =
        "state x initial=0; control u; parameter r=0; rate x: u; running: (u - r)^2; horizon 1";
    for (ControllerMode mode = 0; mode < MODE_COUNT; mode++) {
        Controller *controller = create(*state, system, mode);
        const Signal series = {(double[]){1, 2, 3, 4}, .count = 4};
        assert_close(ask(controller, (ControllerStep){AT(7, 0), .changes.settings = &series}).control[0], 1,
                     1e-4);
        assert_close(ask(controller, (ControllerStep){AT(7.1, 0)}).control[0], 3, 1e-4);
        assert_close(ask(controller, (ControllerStep){AT(7.1, 0)}).control[0], 3, 1e-4);
        assert_close(ask(controller, (ControllerStep){AT(9, 0)}).control[0], 4, 1e-4);
        assert_close(
            ask(controller, (ControllerStep){AT(9.05, 0), .changes.max = (double[]){NAN, 2.5}}).control[0],
            2.5, 1e-3);
        assert_close(ask(controller, (ControllerStep){AT(9.1, 0), .changes.final = (double[]){2}}).control[0],
                     2, 1e-3);
        const ControllerChanges bounded = {.max = (double[]){1, NAN}, .final = (double[]){INFINITY}};
        assert_close(ask(controller, (ControllerStep){AT(9.15, 0), .changes = bounded}).control[0], 1, 1e-3);
        assert_close(ask(controller, (ControllerStep){AT(9.2, 0.5)}).control[0], 0.5, 1e-3);

        Error error;
        assert_false(controller_step(controller,
                                     &(ControllerStep){AT(10, 0), .changes.min = (double[]){NAN, 3}},
                                     &(ControllerReply){0}, &error));
        assert_string_equal(error.path, "/bounds/u");
        assert_true(ask(controller, (ControllerStep){AT(0, 0)}).cold);
    }
}

static void the_rate_limit_holds_against_what_was_applied(void **state) {
    Controller *controller =
        create(*state, "state x initial=0; control u rate=2 max=5; rate x: u; running: (u - 9)^2; horizon 1",
               MODE_CONVERGED);
    assert_close(ask(controller, (ControllerStep){AT(0, 0), .applied = (double[]){1}}).control[0], 1.1, 1e-6);
    assert_close(ask(controller, (ControllerStep){AT(0.05, 0)}).control[0], 1.2, 1e-6);
    assert_close(ask(controller, (ControllerStep){AT(0.05, 0)}).control[0], 1.2, 1e-6);
    assert_close(ask(controller, (ControllerStep){AT(0.06, 0), .applied = (double[]){-1}}).control[0], -0.98,
                 1e-6);
    assert_close(ask(controller, (ControllerStep){AT(0.11, 0), .applied = (double[]){8}}).control[0], 5,
                 1e-3);
}

static void trouble_gets_an_answer_and_leaves_no_trace(void **state) {
    for (ControllerMode mode = 0; mode < MODE_COUNT; mode++) {
        Controller *controller = create(*state, PENDULUM, mode);
        const double calm = ask(controller, (ControllerStep){AT(0, 0.2, 0)}).control[0];
        const ControllerStep troubles[] = {
            {AT(0, 3, 0)}, {AT(0, 0, 500)}, {AT(0, 1e300, -1e300)}, {AT(0, -0.7, 0), .deadline_ms = 1e-9}};
        for (int i = 0; i < COUNT_OF(troubles); i++) {
            ControllerReply reply = ask(controller, troubles[i]);
            assert_true(reply.status > PLAN_INACCURATE && fabs(reply.control[0]) <= 5);
            assert_contains(reply.reason, i == 0 ? "'x' leaves its bounds" : i == 3 ? "deadline" : "");
            assert_true(i != 0 || reply.control[0] < -4.9);
            reply = ask(controller, (ControllerStep){AT(0, 0.2, 0)});
            assert_true(reply.status <= PLAN_APPROXIMATE);
            assert_close(reply.control[0], calm, 1e-3);
        }
    }
}

static void one_wild_measurement_is_passed_over_and_two_are_believed(void **state) {
    Controller *controller = create(*state, PENDULUM, MODE_REALTIME);
    const double readings[] = {0, 0, 0, 0, 0, 0, 0, 0, 1e6, 0, 0.9, 0.9}, believed[] = {0, 0, 0, 0.9};
    for (int k = 0; k < COUNT_OF(readings); k++) {
        const ControllerReply reply =
            ask(controller, (ControllerStep){0.05 * k, .measurements = (double[]){readings[k], NAN, NAN}});
        if (k >= 8)
            assert_close(reply.estimate[0], believed[k - 8], 0.01);
    }
}

#ifdef __SANITIZE_ADDRESS__
static _Thread_local int allocations;

static void on_malloc(const volatile void *memory, size_t size) {
    allocations += memory && size > 0;
}

static void on_free(const volatile void *memory) {
    (void)memory;
}

static void steps_allocate_nothing(void **state) {
    __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
    Random random = {3};
    const char *const systems[] = {PENDULUM,
                                   arena_printf(*state, "%s; path: x <= 2 + sin(t)*exp(-0.1*t)", PENDULUM),
                                   "state x initial=1; state v initial=0; control u min=-1 max=1; rate x: v "
                                   "- sin(x); rate v: (u - v)/1e-6; "
                                   "output tip: sin(x); running: x^2 + u^2; horizon 1"};
    for (int variant = 0; variant < COUNT_OF(systems) * MODE_COUNT; variant++) {
        Controller *controller = create(*state, systems[variant / MODE_COUNT], variant % MODE_COUNT);
        assert_true(allocations > 0);
        allocations = 0;
        for (int k = 0; k < 40; k++) {
            const double size = k % 4 ? 0.1 : pow(10, k / 4.0),
                         values[] = {size * random_normal(&random), size * random_normal(&random), NAN};
            ask(controller, (ControllerStep){0.05 * k, k % 3 ? values : NULL, values, .prediction = true});
        }
        assert_int_equal(allocations, 0);
    }
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_converged_step_is_the_plan),
        ARENA_TEST(real_time_steps_control_as_well_as_converged_ones),
        ARENA_TEST(a_shrinking_horizon_follows_the_plan_to_its_end),
        ARENA_TEST(the_filter_works_from_a_noisy_output_and_a_wrong_start),
        ARENA_TEST(a_disturbance_estimate_removes_the_offset),
        ARENA_TEST(a_known_delay_only_postpones_the_response),
        ARENA_TEST(a_forecast_moves_along_and_changes_last),
        ARENA_TEST(the_rate_limit_holds_against_what_was_applied),
        ARENA_TEST(trouble_gets_an_answer_and_leaves_no_trace),
        ARENA_TEST(one_wild_measurement_is_passed_over_and_two_are_believed),
#ifdef __SANITIZE_ADDRESS__
        ARENA_TEST(steps_allocate_nothing),
#endif
    };
    return RUN_TESTS(tests);
}
