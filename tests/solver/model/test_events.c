/* Events in t and series with their own times: finding and checking them, and simulating and planning through
 * them. */
#include "base/numbers.h"
#include "model/events.h"
#include "simulation/simulate.h"
#include "support.h"

#define TIMED(hold, count, ...) timed(*state, hold, count, (const double[]){__VA_ARGS__})

/* From its times, and then its values. */
static Signal timed(Arena *arena, Hold hold, int count, const double *numbers) {
    const double *copy = COPY(arena, double, numbers, 2 * count);
    return (Signal){copy + count, count, copy, .hold = hold};
}

static Scenario forced(Arena *arena, const char *forcing, double centre, double width) {
    Scenario scenario = support_scenario(
        arena, arena_printf(arena,
                            "state x initial=0 final=0; control u; parameter a=%.17g; parameter w=%.17g;"
                            "rate x: u + %s; running: u^2; horizon 1000",
                            centre, width, forcing));
    scenario.steps = 100;
    return scenario;
}

static Times events_of(Arena *arena, Scenario scenario) {
    Times times = {0};
    events_list(arena, &scenario, 0, scenario.horizon.min, &times);
    return times;
}

static Simulation simulated(Arena *arena, SimulateRequest request) {
    Signal rest = {&(double){0}, .count = 1};
    request.controls = request.controls ? request.controls : &rest;
    Simulation run;
    Error error;
    if (!simulate(arena, &request, NULL, &run, &error))
        fail_msg("%s: %s", error.path, error.message);
    return run;
}

static double end_of(Simulation run) {
    return run.trajectory.states[run.trajectory.nodes - 1];
}

static void ordinary_forcing_has_no_events(void **state) {
    static const char *const FORCINGS[] = {"sin(t)",
                                           "exp(-0.1*t)",
                                           "t^3*cos(40*t)",
                                           "1/(1 + t)",
                                           "tanh((t - a)/20)",
                                           "sqrt(t)",
                                           "sqrt(sin(t)^2 + cos(t)^2)",
                                           "exp(-((t - 2000)/w)^2)",
                                           "max(t, -1)",
                                           "abs(x - t)",
                                           "exp(sin(t))"};
    for (int i = 0; i < COUNT_OF(FORCINGS); i++)
        if (events_of(*state, forced(*state, FORCINGS[i], 373.7, 0.01)).count > 0)
            fail_msg("%s has events", FORCINGS[i]);
}

static void kinks_are_exact_and_bells_take_three_breakpoints(void **state) {
    const Times kinks = events_of(*state, forced(*state, "max(0, 1 - abs(t - a)/w)", 500, 1e-4));
    assert_int_equal(kinks.count, 3);
    for (int i = 0; i < 3; i++)
        assert_close(kinks.items[i], 500 + (i - 1) * 1e-4, 1e-14);
    assert_int_equal(events_of(*state, forced(*state, "abs(sin(t))", 0, 0)).count, 318);
    assert_int_equal(events_of(*state, forced(*state, "exp(-((t - a)/w)^2)", 373.7, 1e-3)).count, 3);

    Scenario moving = forced(*state, "max(0, t - a)", 0, 0);
    double per_step[100];
    for (int k = 0; k < 100; k++)
        per_step[k] = k < 50 ? 123 : 777;
    moving.settings[0] = (Signal){per_step, .count = 100};
    const Times both = events_of(*state, moving);
    assert_int_equal(both.count, 2);
    assert_close(both.items[1], 777, 1e-14);
}

/* Each has an area of 1. */
static void pulses_are_seen_wherever_they_are(void **state) {
    static const char *const PULSES[] = {"max(0, 1 - abs(t - a)/w)/w",
                                         "max(0, 1 - ((t - a)/w)^2)*0.75/w",
                                         "exp(-((t - a)/w)^2)/(w*sqrt(pi))",
                                         "exp(-(t - a)/w*(t - a)/w)/(w*sqrt(pi))",
                                         "1/cosh((t - a)/w)^2/(2*w)",
                                         "(tanh((t - a)/w) - tanh((t - a)/w - 30))/(60*w)",
                                         "(1/(1 + exp((a - t)/w)) - 1/(1 + exp((a - t)/w + 50)))/(50*w)",
                                         "max(0, t - a)*exp(-max(0, t - a)/w)/w^2",
                                         "exp(-abs(t - a)/w)/(2*w)",
                                         "exp(-t/w)/w",
                                         "sin(pi*t/50) + exp(-((t - a)/w)^2)/(w*sqrt(pi))",
                                         "exp(-(25/pi*sin(pi*(t - a)/25)/w)^2)/(40*w*sqrt(pi))"};
    Random random = {1};
    for (int i = 0; i < 4 * COUNT_OF(PULSES); i++) {
        const char *pulse = PULSES[i / 4];
        const double centre = i % 4 ? random_uniform(&random, 100, 900) : 370,
                     width = pow(10, random_uniform(&random, -4, -2));
        const Scenario scenario = forced(*state, pulse, centre, width);
        const double area =
            end_of(simulated(*state, (SimulateRequest){scenario, .integrator = INTEGRATOR_ADAPTIVE}));
        if (!(fabs(area - 1) < 1e-5))
            fail_msg("%s at %.17g, %.17g wide, has an area of %g", pulse, centre, width, area);
        if (i % 4 != 1)
            continue;
        const Plan plan = support_plan(*state, &(PlanRequest){.scenario = scenario}, NULL);
        assert_int_equal(plan.status, PLAN_OPTIMAL);
        assert_close(1000 * plan.cost, 1, 1e-3);
    }
}

static void a_pulse_may_multiply_a_state_or_sit_in_a_cost_or_a_constraint(void **state) {
#define BELL "state x initial=1; control u; define p: exp(-((t - 3.7)/0.001)^2); horizon 10;"
    const double area = 0.001 * sqrt(M_PI);
    const struct {
        const char *system;
        double cost;
    } cases[] = {{BELL "rate x: u - 500*p*x; running: 1e6*u^2; terminal: x", exp(-500 * area)},
                 {BELL "rate x: u; running: u^2 + 1000*p*x^2", 1 / (3.7 + 1 / (1000 * area))},
                 {BELL "rate x: u; running: u^2; path: x >= 2*p", 1 / 3.7}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Plan plan =
            support_plan(*state, &(PlanRequest){.scenario = support_scenario(*state, cases[i].system)}, NULL);
        assert_int_equal(plan.status, PLAN_OPTIMAL);
        assert_close(plan.cost, cases[i].cost, 1e-3);
    }
}

/* Full speed, and doses of 0.1 at t = 0.1, 0.35, 0.6, ..., reach 1 at t = 0.7. */
static void a_free_final_time_settles_among_pulses(void **state) {
    static const char *const SHAPES[] = {"max(0, 1 - abs(z))", "exp(-z^2)/sqrt(pi)"};
    static const double GUESSES[] = {0.05, 0.7, 3};
    for (int i = 0; i < COUNT_OF(SHAPES) * COUNT_OF(GUESSES); i++) {
        const char *system = arena_printf(
            *state,
            "state x initial=0 final=1; control u min=-1 max=1; define z: sin(4*pi*(t - 0.1))/(4*pi*0.001);"
            "rate x: u + 100*%s; running: 1; horizon min=0.01 max=10 guess=%g",
            SHAPES[i % 2], GUESSES[i / 2]);
        PlanRequest request = {.scenario = support_scenario(*state, system)};
        request.scenario.steps = 20;
        const Plan plan = support_plan(*state, &request, NULL);
        assert_int_equal(plan.status, PLAN_OPTIMAL);
        assert_close(plan.horizon, 0.7, 1e-4);
    }
}

static void every_method_plans_through_a_bell(void **state) {
    for (Method method = 0; method < METHOD_COUNT; method++) {
        if (METHODS[method].box)
            continue;
        PlanRequest request = {
            support_scenario(*state, "state x initial=0; control u; running: u^2; terminal: x^2; horizon 10;"
                                     "rate x: u + exp(-((t - 3.737)/0.001)^2)/(0.001*sqrt(pi))"),
            .method = method};
        request.scenario.steps = 20;
        const Plan plan = support_plan(*state, &request, NULL);
        assert_true(plan.status == PLAN_OPTIMAL || plan.status == PLAN_APPROXIMATE);
        assert_close(11 * plan.cost, 1, 1e-3);
    }
}

static bool plan_abs_sine(void *arena, Error *error) {
    const PlanRequest request = {.scenario = forced(arena, "abs(sin(400*t))", 0, 0)};
    return plan_solve(arena, &request, NULL, &(Plan){0}, error);
}

static void too_many_events_are_an_error(void **state) {
    Error error;
    assert_false(arena_try(*state, plan_abs_sine, *state, &error));
    assert_int_equal(error.kind, ERROR_TOO_LARGE);
    assert_contains(error.message, "pieces");
}

static const char RAIN[] = "state x initial=0; control u; input r=0; rate x: u + r; horizon 4";

static void timed_series_act_in_mid_step_with_every_integrator(void **state) {
    for (Integrator integrator = 0; integrator < INTEGRATOR_COUNT; integrator++)
        for (Hold hold = 0; hold < HOLD_COUNT; hold++) {
            Signal control = TIMED(HOLD_LINEAR, 3, 0.2, 0.3, 0.4, 0, 20, 0);
            SimulateRequest request = {support_scenario(*state, RAIN), &control, .integrator = integrator,
                                       .hold = hold};
            request.scenario.steps = 3;
            request.scenario.times = (const double[]){0, 0.25, 1, 4};
            request.scenario.settings[0] = TIMED(HOLD_ZERO, 3, 0, 0.33, 0.34, 0, 100, 0);
            const Simulation run = simulated(*state, request);
            assert_close(end_of(run), 3, INTEGRATORS[integrator].order > 1 ? 1e-12 : 0.1);
            assert_close(run.controls[max_int((int)hold, 1)], 10, 1e-12);
        }
}

static void a_discrete_system_samples_timed_series(void **state) {
    Scenario scenario =
        support_scenario(*state, "discrete; state x initial=0; control u min=0 max=1; input r=0; rate x: x + "
                                 "u + r; running: -x; terminal: -x; horizon 4");
    scenario.settings[0] = TIMED(HOLD_ZERO, 3, 0, 1.2, 3, 0, 10, 100);
    assert_close(end_of(simulated(*state, (SimulateRequest){.scenario = scenario})), 110, 1e-15);
    scenario.min_series = NEW(*state, Signal, 2);
    scenario.max_series = NEW(*state, Signal, 2);
    scenario.max_series[0] = TIMED(HOLD_ZERO, 3, 0, 2, 2.5, 0.5, 1.2, 500);
    const Plan plan = support_plan(*state, &(PlanRequest){.scenario = scenario}, NULL);
    assert_int_equal(plan.status, PLAN_OPTIMAL);
    for (int k = 0; k < 5; k++)
        assert_close(plan.trajectory.states[k], ((double[]){0, 0.5, 1.2, 12.2, 113.2})[k], 1e-5);
}

static void states_come_to_rest_on_a_kink(void **state) {
    static const char *const RATES[] = {
        "-0.5*sqrt(max(h, 0))",     "-0.5*sqrt(h)",        "-h^0.7", "-max(h, 0)^0.2",
        "-h/sqrt(abs(h) + 1e-300)", "-h/(abs(h) + 1e-300)"};
    for (int i = 0; i < 2 * COUNT_OF(RATES); i++) {
        Scenario tank = support_scenario(
            *state, arena_printf(*state, "state h initial=1; rate h: %s; horizon 5", RATES[i / 2]));
        tank.steps = i % 2 ? 5 : 1;
        assert_close(end_of(simulated(*state, (SimulateRequest){tank, .integrator = INTEGRATOR_ADAPTIVE})), 0,
                     i < 8 ? 1e-9 : 1e-5);
    }
    Scenario decay = support_scenario(*state, "state h initial=1; rate h: -h; horizon 100");
    decay.steps = 1; /* however many steps it takes, a smooth motion keeps its relative accuracy */
    assert_close(end_of(simulated(*state, (SimulateRequest){decay, .integrator = INTEGRATOR_ADAPTIVE})) /
                     exp(-100),
                 1, 1e-7);
}

static void assert_refused(Scenario scenario, const char *path, const char *part) {
    Error error;
    assert_false(scenario_settle(&scenario, &error));
    assert_string_equal(error.path, path);
    assert_contains(error.message, part);
}

static void wrong_times_and_series_are_named(void **state) {
    Scenario scenario = support_scenario(*state, RAIN);
    scenario.steps = 2;
    scenario.times = (const double[]){0, 4, 4};
    assert_refused(scenario, "/times", "rising from 0");
    scenario.times = (const double[]){0, 1, 3};
    assert_refused(scenario, "/times", "the horizon is 4");
    scenario.times = NULL;
    scenario.settings[0] = TIMED(HOLD_ZERO, 2, 1, 1, 0, 1);
    assert_refused(scenario, "/inputs/r", "rise");
    scenario.settings[0] = TIMED(HOLD_ZERO, 2, 0, 1, 0, 1);
    Scenario free = scenario;
    free.horizon = (Horizon){1, 4, 2};
    assert_refused(free, "/inputs/r", "jumps at t = 1");

    free.min_series = scenario.min_series = NEW(*state, Signal, 2);
    free.max_series = scenario.max_series = NEW(*state, Signal, 2);
    scenario.min_series[1] = TIMED(HOLD_LINEAR, 2, 0, 4, 0, 4);
    assert_refused(free, "/bounds/u", "free final time");
    scenario.max_series[1] = (Signal){(const double[]){1.9, 5}, .count = 2};
    assert_refused(scenario, "/bounds/u", "at t = 2");
    scenario.max_series[1] = (Signal){(const double[]){2, 5, 5, 5}, .count = 4};
    assert_refused(scenario, "/bounds/u", "4 values");
    scenario.max_series[1].count = 2;
    assert_true(scenario_settle(&scenario, &(Error){0}));
    assert_true(scenario.min[1] == 0 && scenario.max[1] == 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(ordinary_forcing_has_no_events),
        ARENA_TEST(kinks_are_exact_and_bells_take_three_breakpoints),
        ARENA_TEST(pulses_are_seen_wherever_they_are),
        ARENA_TEST(a_pulse_may_multiply_a_state_or_sit_in_a_cost_or_a_constraint),
        ARENA_TEST(a_free_final_time_settles_among_pulses),
        ARENA_TEST(every_method_plans_through_a_bell),
        ARENA_TEST(too_many_events_are_an_error),
        ARENA_TEST(timed_series_act_in_mid_step_with_every_integrator),
        ARENA_TEST(a_discrete_system_samples_timed_series),
        ARENA_TEST(states_come_to_rest_on_a_kink),
        ARENA_TEST(wrong_times_and_series_are_named),
    };
    return RUN_TESTS(tests);
}
