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

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(real_time_steps_cost_little_more_and_keep_limits),
    };
    return RUN_TESTS(tests);
}
