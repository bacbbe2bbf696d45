#include "integrate/stepper.h"
#include "model/binding.h"
#include "simulation/simulate.h"
#include "support.h"

static const char FORCED[] = "state x initial=1; state v initial=0; control u; rate x: v; "
                             "rate v: -sin(x)*v^2 + u*cos(t); running: x^2*u + t; horizon 2";

static Ode bind(Arena *arena, const System *system, const Model *model, int order) {
    Binding binding = binding_create(arena, system, model, order, NULL);
    binding.symbols[system->first_control] = binding_add_variable(&binding);
    binding.symbols[system->time_symbol] = binding_add_data(&binding);
    Node cost;
    binding_import(&binding, &system->running_cost, 1, &cost);
    return (Ode){binding_dynamics(&binding, &cost, 1), 2, 3, false};
}

static void steps_have_exact_derivatives(void **state) {
    const System *system = support_system(*state, FORCED);
    const Model *models[] = {NULL, support_network(*state, system, 5, ACTIVATION_TANH, &(Random){1})};
    const int substeps[] = {1, 3, 4, 23};
    for (int m = 0; m < 2; m++)
        for (int order = 1; order <= 2; order++)
            for (int i = 0; i < COUNT_OF(substeps); i++) {
                const Ode ode = bind(*state, system, models[m], order);
                support_check_derivatives(*state,
                                          stepper_create(*state, ode, &INTEGRATORS[INTEGRATOR_RK4],
                                                         (Substep){substeps[i], i % 2 ? NAN : 0.4})
                                              .map,
                                          0.1, 0.9);
            }
}

static void implicit_steps_have_exact_derivatives(void **state) {
    const System *system = support_system(*state, FORCED);
    const IntegratorType *rules[] = {&INTEGRATORS[INTEGRATOR_BACKWARD_EULER],
                                     &INTEGRATORS[INTEGRATOR_TRAPEZOID], &HERMITE_SIMPSON_INTEGRATOR,
                                     &INTEGRATORS[INTEGRATOR_RADAU]};
    for (int i = 0; i < COUNT_OF(rules); i++)
        for (int order = 1; order <= 2; order++)
            support_check_derivatives(*state,
                                      stepper_create(*state, bind(*state, system, NULL, order), rules[i],
                                                     (Substep){order + i, i == 1 ? NAN : 0.3})
                                          .map,
                                      0.1, 0.9);
}

static bool run(Arena *arena, const char *text, SimulateRequest request, Simulation *result, Error *error) {
    const int steps = request.scenario.steps;
    assert_true(scenario_init(arena, support_system(arena, text), NULL, &request.scenario, error));
    request.scenario.steps = steps;
    return simulate(arena, &request, NULL, result, error);
}

static Simulation run_forced(Arena *arena, Integrator integrator, int steps, int substeps) {
    Simulation result;
    const SimulateRequest request = {.scenario.steps = steps,
                                     .controls = &(Signal){&(double){0.7}, .count = 1},
                                     .integrator = integrator,
                                     .substeps = substeps};
    assert_true(run(arena, FORCED, request, &result, &(Error){0}));
    return result;
}

static void each_integrator_has_its_order_and_substeps_are_steps(void **state) {
    const double exact = run_forced(*state, INTEGRATOR_RK4, 1, 3000).cost;
    assert_close(run_forced(*state, INTEGRATOR_ADAPTIVE, 1, 0).cost, exact, 1e-8);
    const int orders[] = {4, 4, 1, 2, 2, 1, 2, 5, 0};
    for (Integrator integrator = INTEGRATOR_RK4; integrator < INTEGRATOR_COUNT; integrator++) {
        if (integrator == INTEGRATOR_ADAPTIVE)
            continue;
        const int steps = orders[integrator] < 4 ? 310 : 23;
        const double coarse = run_forced(*state, integrator, steps, 1).cost,
                     fine = run_forced(*state, integrator, 2 * steps, 1).cost;
        assert_int_equal(INTEGRATORS[integrator].order, orders[integrator]);
        if (integrator != INTEGRATOR_RADAU) /* its leading error all but cancels here; see test_implicit.c */
            assert_close(log2((coarse - exact) / (fine - exact)), orders[integrator], 0.05);
        assert_close(run_forced(*state, integrator, 2, steps).cost, fine, 1e-12);
    }
}

static void adaptive_runs_match_closed_forms(void **state) {
    const struct {
        const char *system;
        double x, cost;
    } cases[] = {
        {"state x initial=1e-9; rate x: 3*x; running: x; terminal: 1e9*x; horizon 2", 1e-9 * exp(6),
         exp(6) * (1 + 1e-9 / 3)},
        {"state x initial=0; rate x: t^6; horizon 1", 1. / 7, 0},
        {"state x initial=0; rate x: -5000*(x - 1); horizon 3", 1, 0},
        {"state x initial=-1; rate x: 1 + max(x, 0); horizon 2", exp(1) - 1, 0},
        {"discrete; state x initial=1; rate x: 2*x + t; running: x; horizon 3", 12, 8},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Simulation result;
        const SimulateRequest request = {.scenario.steps = 3, .integrator = INTEGRATOR_ADAPTIVE};
        assert_true(run(*state, cases[i].system, request, &result, &(Error){0}));
        assert_close(result.trajectory.states[3] / cases[i].x, 1, 1e-7);
        assert_close(result.cost, cases[i].cost, 1e-7);
    }
}

static void controls_set_the_steps_and_reach_the_outputs(void **state) {
    Simulation result;
    const SimulateRequest request = {.controls = &(Signal){(double[]){1, 2, 3}, .count = 3}};
    assert_true(run(*state, "state x initial=0; control u; rate x: u; output y: x + 10*u + t; horizon 3",
                    request, &result, &(Error){0}));
    const double expected[] = {10, 22, 35, 39};
    assert_int_equal(result.trajectory.nodes, 4);
    for (int k = 0; k < 4; k++)
        assert_close(result.trajectory.outputs[k], expected[k], 1e-14);
}

static void a_failed_run_says_where(void **state) {
    const char *cases[][2] = {
        {"state x initial=1; rate x: x^2; horizon 1.5", "between t = 0.99 and 1.005"},
        {"state x initial=0; rate x: log(x); horizon 1", "the equation for 'x' is not finite at t = 0"},
        {"state x; rate x: 1; horizon 1", "an initial value for 'x'"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        assert_false(run(*state, cases[i][0], (SimulateRequest){.integrator = INTEGRATOR_ADAPTIVE},
                         &(Simulation){0}, &error));
        assert_contains(error.message, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(steps_have_exact_derivatives),
        ARENA_TEST(implicit_steps_have_exact_derivatives),
        ARENA_TEST(each_integrator_has_its_order_and_substeps_are_steps),
        ARENA_TEST(adaptive_runs_match_closed_forms),
        ARENA_TEST(controls_set_the_steps_and_reach_the_outputs),
        ARENA_TEST(a_failed_run_says_where),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
