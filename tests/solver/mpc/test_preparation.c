/* Preparing a real-time step saves its work, and changes no result. */
#include "controller/parts.h"
#include "support.h"

#define PENDULUM                                                                                    \
    "state x initial=0.5 min=-1 max=1; state v initial=0; parameter goal=0; rate x: v; horizon 1; " \
    "running: 10*(x - goal)^2 + v^2 + 0.01*u^2; "
static const char PLAIN[] = PENDULUM "control u min=-5 max=5; rate v: 4*sin(x) + u",
                  RATE_LIMITED[] = PENDULUM "control u min=-5 max=5 rate=40; rate v: 4*sin(x) + u",
                  TIMED[] = PENDULUM "control u min=-5 max=5; rate v: 4*sin(x) + u + sin(3*t)";
enum { STEPS = 20 };
static const double PERIOD = 1. / STEPS;

static Controller *create(Arena *arena, const char *system) {
    ControllerSpec spec = {support_scenario(arena, system), .mode = MODE_REALTIME};
    spec.scenario.steps = STEPS;
    Controller *controller = controller_create(arena, &spec, NULL, &(Error){0});
    assert_non_null(controller);
    return controller;
}

/* Moves the state on as the plan expects, with a kick. */
static double step_both(Controller *prepared, Controller *plain, ControllerStep step, double *x,
                        Random *random) {
    ControllerReply replies[2];
    step.state = x;
    step.prediction = true;
    assert_true(controller_step(prepared, &step, &replies[0], &(Error){0}));
    assert_true(controller_step(plain, &step, &replies[1], &(Error){0}));
    assert_int_equal(replies[0].status, replies[1].status);
    assert_int_equal(replies[0].iterations, replies[1].iterations);
    assert_memory_equal(replies[0].controls, replies[1].controls, STEPS * sizeof(double));
    x[0] = replies[0].prediction.states[1];
    x[1] = replies[0].prediction.states[STEPS + 2] + 0.05 * random_normal(random);
    controller_prepare(prepared);
    return replies[0].time;
}

static void no_surprise_makes_a_preparation_show(void **state) {
    const char *systems[] = {PLAIN, RATE_LIMITED, TIMED};
    for (int i = 0; i < COUNT_OF(systems); i++) {
        Controller *prepared = create(*state, systems[i]), *plain = create(*state, systems[i]);
        Random random = {(uint64_t)i};
        double x[] = {0.5, 0}, time = 0;
        for (int k = 0; k < 80; k++) {
            const double goal = random_uniform(&random, -0.5, 0.5), max[] = {goal + 1, NAN, goal + 4};
            const Signal setting = {&goal, .count = 1};
            const int surprise = random_index(&random, 10);
            ControllerStep step = {
                .time = time + PERIOD * (surprise == 0 ? random_uniform(&random, 0, 3) : surprise != 1)};
            step.changes.settings = surprise == 2 ? &setting : NULL;
            step.changes.max = surprise == 3 ? max : NULL;
            time = step_both(prepared, plain, step, x, &random);
        }
    }
}

static void a_preparation_holds_through_jitter_unless_time_matters(void **state) {
    for (int timed = 0; timed < 2; timed++) {
        Controller *prepared = create(*state, timed ? TIMED : PLAIN),
                   *plain = create(*state, timed ? TIMED : PLAIN);
        Random random = {1};
        double x[] = {0.5, 0};
        int wasted = 0;
        for (int k = 0; k < 20; k++) {
            step_both(prepared, plain,
                      (ControllerStep){.time = PERIOD * (k + random_uniform(&random, 0, 0.05))}, x, &random);
            wasted = prepared->replanner.sqp->wasted > wasted ? prepared->replanner.sqp->wasted : wasted;
        }
        /* After two that were wasted, it stops preparing for a while. */
        assert_int_equal(wasted, 2 * timed);
        assert_int_equal(prepared->replanner.sqp->ahead, !timed);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(no_surprise_makes_a_preparation_show),
        ARENA_TEST(a_preparation_holds_through_jitter_unless_time_matters),
    };
    return RUN_TESTS(tests);
}
