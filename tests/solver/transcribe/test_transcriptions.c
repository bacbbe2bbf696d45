/* Every transcription, integrator and hold against multiple shooting, and against known answers. */
#include "plan/plan.h"
#include "simulation/simulate.h"
#include "support.h"

static const char *const PROBLEMS[] = {
    "state x initial=0 final=1 max=1.02; state v initial=2 final=0; control u min=-9 max=9; control w "
    "rate=3; parameter r=0; "
    "rate x: v; rate v: u + w - sin(x)*t; path: u + v <= 1.5; running: u^2 + (w - r)^2; terminal: v; horizon "
    "2",
    "state x initial=0 final=1 target_price=0.5; state y; control u min=-1 max=1; parameter r=0; rate x: "
    "u*(1 + y^2); rate y: -y + r; "
    "running: 1 + u^2 + (y - 1)^2; horizon min=0.5 max=4",
};
enum { STEPS = 12 };

static PlanRequest request_for(Arena *arena, const char *system, Hold hold) {
    static const double REFERENCE[STEPS] = {0, 0, 1, 1, 1, 0, -1, -1, 0, 0, 1, 0};
    PlanRequest request = {.solver = SOLVER_RICCATI, .hold = hold, .costates = true};
    request.scenario = support_scenario(arena, system);
    request.scenario.steps = STEPS;
    if (request.scenario.system->setting_count > 0)
        request.scenario.settings[0] = (Signal){REFERENCE, .count = STEPS};
    return request;
}

static Plan solve(Arena *arena, const PlanRequest *request) {
    const Plan plan = support_plan(arena, request, NULL);
    if (plan.status != PLAN_OPTIMAL)
        fail_msg("%s: %s", METHODS[request->method].name, plan.reason);
    return plan;
}

static void assert_same_plan(const Plan *plan, const Plan *expected) {
    assert_close(plan->cost, expected->cost, 1e-4);
    for (int k = 0; k < plan->control_points; k++)
        assert_close(plan->controls[k], expected->controls[k], 5e-3);
    for (int k = 0; k < 2 * (STEPS + 1); k++) {
        assert_close(plan->trajectory.states[k], expected->trajectory.states[k], 1e-3);
        assert_close(plan->costates[k], expected->costates[k], 5e-3);
    }
}

static void all_transcriptions_agree_on_both_solvers(void **state) {
    const struct {
        Method method;
        int segments;
    } others[] = {{METHOD_SINGLE_SHOOTING, 0},
                  {METHOD_MULTIPLE_SHOOTING, 4},
                  {METHOD_TRAPEZOIDAL, 0},
                  {METHOD_HERMITE_SIMPSON, 0}};
    for (int p = 0; p < COUNT_OF(PROBLEMS); p++)
        for (Hold hold = HOLD_ZERO; hold <= (p == 0 ? HOLD_LINEAR : HOLD_QUADRATIC); hold++) {
            PlanRequest request = request_for(*state, PROBLEMS[p], hold);
            const Plan expected = solve(*state, &request);
            for (int i = 0; i < COUNT_OF(others); i++)
                for (Solver solver = SOLVER_RICCATI;
                     solver <= (hold == HOLD_ZERO ? SOLVER_IPOPT : SOLVER_RICCATI); solver++) {
                    request.method = others[i].method;
                    request.segments = others[i].segments;
                    request.solver = solver;
                    const Plan plan = solve(*state, &request);
                    assert_same_plan(&plan, &expected);
                }
        }
}

static void all_integrators_agree_with_a_network(void **state) {
    PlanRequest request = request_for(*state,
                                      "state x initial=1; state v initial=0; control u; rate x: 0; rate v: "
                                      "0; running: x^2 + v^2 + u^2; horizon 0.2",
                                      HOLD_ZERO);
    request.scenario.model =
        support_network(*state, request.scenario.system, 4, ACTIVATION_TANH, &(Random){1});
    const Plan expected = solve(*state, &request);
    for (request.integrator = INTEGRATOR_EULER; request.integrator < INTEGRATOR_ADAPTIVE;
         request.integrator++) {
        const Plan plan = solve(*state, &request);
        assert_same_plan(&plan, &expected);
    }
}

static void a_hold_is_what_the_simulation_takes(void **state) {
    const char *system = "state x initial=0 final=1; state v initial=0 final=0; control u; rate x: v; rate "
                         "v: u; running: u^2; horizon 1";
    for (Hold hold = HOLD_LINEAR; hold <= HOLD_QUADRATIC; hold++) {
        const PlanRequest request = request_for(*state, system, hold);
        const Plan plan = solve(*state, &request);
        assert_int_equal(plan.control_points, (int)hold * STEPS + 1);
        for (int k = 0; k < plan.control_points; k++) /* the exact optimum is a line */
            assert_close(plan.controls[k], 6 - 12.0 * k / (plan.control_points - 1), 1e-4);
        Simulation run;
        const SimulateRequest replay = {request.scenario,
                                        &(Signal){plan.controls, .count = plan.control_points},
                                        INTEGRATOR_ADAPTIVE, .hold = hold};
        assert_true(simulate(*state, &replay, NULL, &run, &(Error){0}));
        assert_close(run.cost, 12, 1e-6);
        assert_close(run.trajectory.states[STEPS], 1, 1e-6);
    }
}

static void a_costate_is_the_slope_of_the_cost(void **state) {
    PlanRequest request = request_for(*state, PROBLEMS[0], HOLD_ZERO);
    request.substeps = 8;
    const Plan plan = solve(*state, &request);
    request.scenario.initial[1] += 1e-5;
    assert_close(plan.costates[STEPS + 1], (solve(*state, &request).cost - plan.cost) / 1e-5, 1e-3);
}

static void a_stiff_system_plans_with_few_implicit_steps(void **state) {
    PlanRequest request = request_for(*state,
                                      "state x initial=1; state fast initial=1; control u; rate x: u; "
                                      "rate fast: -3e4*(fast - x); running: u^2; terminal: fast^2; horizon 1",
                                      HOLD_LINEAR);
    request.integrator = INTEGRATOR_BACKWARD_EULER;
    const Plan plan = solve(*state, &request);
    assert_close(plan.cost, 0.5, 1e-4);
    assert_true(plan.substeps < 100); /* RK4 would need 900 to be stable */
    request.integrator = INTEGRATOR_TRAPEZOID;
    assert_close(solve(*state, &request).cost, 0.5, 1e-4);
}

static void senseless_combinations_are_refused(void **state) {
    const char *discrete = "discrete; state x initial=1; control u; rate x: x + u; horizon 12";
    const struct {
        const char *system;
        PlanRequest options;
        const char *path;
    } cases[] = {{PROBLEMS[1], {.method = METHOD_TRAPEZOIDAL, .integrator = INTEGRATOR_HEUN}, "/integrator"},
                 {PROBLEMS[1], {.integrator = INTEGRATOR_ADAPTIVE}, "/integrator"},
                 {PROBLEMS[1], {.segments = 5}, "/segments"},
                 {PROBLEMS[1], {.method = METHOD_SINGLE_SHOOTING, .segments = 2}, "/segments"},
                 {PROBLEMS[0], {.hold = HOLD_QUADRATIC}, "/hold"},
                 {discrete, {.method = METHOD_HERMITE_SIMPSON}, "/method"},
                 {discrete, {.hold = HOLD_LINEAR}, "/hold"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        PlanRequest request = cases[i].options;
        request.scenario = request_for(*state, cases[i].system, HOLD_ZERO).scenario;
        Error error;
        assert_false(plan_validate(*state, &request, &error));
        assert_string_equal(error.path, cases[i].path);
    }
}

/* A parabola's end value moves x by a rounding error within its step, which suggests a huge control. */
static void a_vanishing_gain_does_not_make_the_guess_optimal(void **state) {
    PlanRequest request = {
        .scenario = support_scenario(*state, "state x initial=1; state v initial=0; control u; rate x: v; "
                                             "rate v: u - t*v; running: 0.1*u^2; terminal: x^2; horizon 1"),
        .hold = HOLD_QUADRATIC};
    assert_close(solve(*state, &request).cost, 0.294841, 1e-6);
}

/* From the guess, the far cells look a million times smaller than they become. */
static void collocation_is_quick_on_a_rod_that_starts_at_rest(void **state) {
    const char *text = "control u min=0 max=5; horizon 1", *cost = "0.01*u^2";
    for (int i = 0; i < 10; i++) {
        text = arena_printf(*state, "%s; state T%d initial=0; rate T%d: 100*(T%d - 2*T%d + T%d) + %d*u", text,
                            i, i, max_int(i - 1, 0), i, min_int(i + 1, 9), i ? 0 : 10);
        cost = arena_printf(*state, "%s + (T%d - 1)^2", cost, i);
    }
    PlanRequest request = {.scenario =
                               support_scenario(*state, arena_printf(*state, "%s; running: %s", text, cost))};
    request.scenario.steps = 100;
    const double expected = solve(*state, &request).cost;
    request.method = METHOD_HERMITE_SIMPSON;
    const Plan plan = solve(*state, &request);
    assert_close(plan.cost, expected, 1e-5);
    assert_in_range(plan.iterations, 1, 30);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(all_transcriptions_agree_on_both_solvers),
        ARENA_TEST(a_vanishing_gain_does_not_make_the_guess_optimal),
        ARENA_TEST(all_integrators_agree_with_a_network),
        ARENA_TEST(a_hold_is_what_the_simulation_takes),
        ARENA_TEST(a_costate_is_the_slope_of_the_cost),
        ARENA_TEST(a_stiff_system_plans_with_few_implicit_steps),
        ARENA_TEST(collocation_is_quick_on_a_rod_that_starts_at_rest),
        ARENA_TEST(senseless_combinations_are_refused),
    };
    return RUN_TESTS(tests);
}
