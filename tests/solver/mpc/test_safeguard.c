/* Real-time controllers against converged ones, on random plants. */
#include "controller/closed_loop.h"
#include "support.h"

static double between(Random *random, double low, double high) {
    return exp(random_uniform(random, log(low), log(high)));
}

static const char *random_force(Arena *arena, Random *random, int state) {
    static const char *const FORCES[] = {"-x#*abs(x#)",      "-x#^3",       "0.2*x# - tanh(3*x#)",
                                         "sin(x#) - 0.3*x#", "1 - exp(x#)", "-x#/(1 + x#^2)"};
    const double gain = between(random, 0.2, 3);
    char *text = arena_printf(arena, "%g*(%s)", gain, FORCES[random_index(random, COUNT_OF(FORCES))]);
    for (char *mark; (mark = strchr(text, '#'));)
        *mark = (char)('0' + state);
    return text;
}

/* A chain of up to three states, the last driven by the control. The first is to reach a goal, which may lie
 * beyond its limit. */
static const char *random_plant(Arena *arena, Random *random) {
    const int n = 1 + random_index(random, 3), limit = random_index(random, 3);
    const double goal = random_uniform(random, 0.5, 2), most = goal * random_uniform(random, 0.7, 1.1);
    const double reach = between(random, 5, 100);
    const char *text = arena_printf(arena, "control u min=%g max=%g", -reach, reach);
    for (int i = 0; i < n; i++) {
        const char *force = random_force(arena, random, i);
        const char *drive = i + 1 < n                 ? arena_printf(arena, "x%d", i + 1)
                            : random_index(random, 2) ? "u"
                                                      : "u*(1 + 0.5*cos(x0))";
        text = arena_printf(arena, "%s; state x%d initial=%g %s; rate x%d: %s + %s", text, i,
                            random_uniform(random, -0.5, 0.2),
                            i == 0 && limit == 1 ? arena_printf(arena, "max=%g", most) : "", i, force, drive);
    }
    if (limit == 2)
        text = arena_printf(arena, "%s; path: x0 + 0.1*x0^3 <= %g", text, most + 0.1 * pow(most, 3));
    const double price = between(random, 1e-4, 0.1);
    return arena_printf(arena, "%s; running: (x0 - %g)^2 + %g*u^2; horizon %g", text, goal, price,
                        between(random, 1.5, 6));
}

static ClosedLoop run(Arena *arena, const char *system, ControllerMode mode, const double *noise) {
    ClosedLoopRequest request = {.controller = {.mode = mode, .enforce = ENFORCE_NODES, .deadline_ms = 1e5},
                                 .process_noise = noise};
    assert_true(scenario_init(arena, support_system(arena, system), NULL, &request.plant, &(Error){0}));
    request.controller.scenario = request.plant;
    request.controller.scenario.steps = 20;
    request.plant.steps = 0;
    const double duration = 2 * request.plant.horizon.min;
    request.plant.horizon = (Horizon){duration, duration, NAN};
    ClosedLoop loop;
    Error error;
    if (!closed_loop_run(arena, &request, NULL, &loop, &error))
        fail_msg("%s: %s", system, error.message);
    return loop;
}

/* Every other plant is also pushed about, so that its plans keep changing. */
static void real_time_steps_cost_little_more_and_keep_limits(void **state) {
    for (uint64_t seed = 0; seed < 24; seed++) {
        Random random = {seed};
        const char *system = random_plant(*state, &random);
        const double *noise = seed % 2 ? (const double[]){0.1, 0.3, 0.3} : NULL;
        const ClosedLoop converged = run(*state, system, MODE_CONVERGED, noise),
                         quick = run(*state, system, MODE_REALTIME, noise);
        if (!(quick.cost <= 1.05 * converged.cost && quick.violation <= 1.05 * converged.violation + 0.01))
            fail_msg("%s: costs %g for %g, and is %g past its limit for %g", system, quick.cost,
                     converged.cost, quick.violation, converged.violation);
        assert_int_equal(converged.statuses[PLAN_INACCURATE] + quick.statuses[PLAN_INACCURATE], 0);
    }
}

/* It is stable with one substep at either flow, but at the second far too slow to settle. */
static const char TANK[] = "state T initial=20 max=60; control p min=0 max=4000; input flow=1; "
                           "rate T: p - flow*(T - 20); running: (T - 55)^2 + 1e-6*p^2; horizon 2";

typedef struct {
    double hottest, last;
    int inaccurate, most_substeps;
} TankRun;

static TankRun run_tank(Arena *arena, ControllerMode mode, int substeps, Controller **controller) {
    ControllerSpec spec = {
        .mode = mode, .integrator = INTEGRATOR_RK4, .substeps = substeps, .deadline_ms = 1e5};
    assert_true(scenario_init(arena, support_system(arena, TANK), NULL, &spec.scenario, &(Error){0}));
    spec.scenario.steps = 20;
    *controller = controller_create(arena, &spec, NULL, &(Error){0});
    TankRun result = {.last = 20};
    for (int k = 0; k < 70; k++) {
        const double flow = k < 20 || k >= 30 ? 1 : 26, state = k == 23 ? 45 : result.last;
        const ControllerStep step = {0.1 * k, &state, .changes.settings = &(Signal){&flow, .count = 1}};
        ControllerReply reply;
        assert_true(controller_step(*controller, &step, &reply, &(Error){0}));
        const double steady = 20 + *reply.control / flow;
        result.last = steady + (state - steady) * exp(-0.1 * flow);
        result.hottest = fmax(result.hottest, result.last);
        result.most_substeps = max_int(result.most_substeps, controller_integration(*controller).substeps);
        result.inaccurate += reply.status == PLAN_INACCURATE;
        if (reply.status == PLAN_INACCURATE)
            assert_contains(reply.reason, "more substeps");
    }
    return result;
}

static void substeps_follow_a_plant_that_quickens_or_the_status_says_why_not(void **state) {
    for (ControllerMode mode = 0; mode < MODE_COUNT; mode++) {
        Controller *controller;
        const TankRun free = run_tank(*state, mode, 0, &controller);
        assert_true(free.hottest < 60.1 && free.inaccurate == 0);
        assert_close(free.last, 55, 1e-3);
        assert_true(controller_integration(controller).substeps < free.most_substeps);
        assert_true(run_tank(*state, mode, 1, &controller).inaccurate > 0);
    }
}

/* The Gauss-Newton model leaves out most of the last control's curvature. */
static void an_iteration_that_diverges_is_given_up(void **state) {
    const char *drag = "state v initial=0; control u min=-100 max=100; rate v: u - v*abs(v); "
                       "running: (v - 3)^2 + 0.001*u^2; horizon 4";
    assert_close(run(*state, drag, MODE_REALTIME, NULL).cost / run(*state, drag, MODE_CONVERGED, NULL).cost,
                 1, 0.01);
}

/* This one is pushed past its limit, and a solve strays on its way back. */
static void a_limit_keeps_its_price_after_a_hard_solve(void **state) {
    const char *system = random_plant(*state, &(Random){9});
    const double noise[] = {0.4, 1.2};
    assert_close(run(*state, system, MODE_CONVERGED, noise).violation,
                 run(*state, system, MODE_REALTIME, noise).violation, 0.01);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(real_time_steps_cost_little_more_and_keep_limits),
        ARENA_TEST(substeps_follow_a_plant_that_quickens_or_the_status_says_why_not),
        ARENA_TEST(an_iteration_that_diverges_is_given_up),
        ARENA_TEST(a_limit_keeps_its_price_after_a_hard_solve),
    };
    return RUN_TESTS(tests);
}
