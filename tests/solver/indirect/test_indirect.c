/* The sweep, successive approximations and the regulator, against known answers and the default method. */
#include "indirect/hamiltonian.h"
#include "nlp/solve.h"
#include "planning.h"
#include "transcribe/adjoint.h"
#include "transcribe/builder.h"
#include "transcribe/probe.h"

#define MASS "rate x: v; rate v: u; "
static const char TUMOUR[] = "state x initial=0.975 min=0.001 max=1; control u min=0 max=2; "
                             "rate x: 0.3*x*log(1/x) - 0.45*u*x; running: 3*x^2 + u^2; horizon 20";
static const char TRACKER[] = "state x initial=1; state v initial=0; control u; control w; input goal=0; "
                              "rate x: v + w/2; rate v: -t*v + u + sin(t); terminal: (x - 2)^2; horizon 2; "
                              "running: (x - goal)^2 + u^2 + u*w + w^2 + 0.1*x*u";

static void the_adjoint_gives_the_gradient(void **state) {
    PlanRequest request =
        planning_request(*state,
                         "state x initial=1; state v initial=0; control u; rate x: v*cos(t); "
                         "rate v: u - sin(x); running: x*u^2; terminal: x*v; horizon 2",
                         METHOD_SWEEP);
    request.scenario.steps = 9;
    const Shooting *shooting =
        builder_create(*state, &request.scenario, (Discretization){.substeps = 2}, NULL);
    const Program *program = shooting->program;
    const Probe step = probe_create(*state, shooting, shooting->step);
    Nlp *nlp = nlp_create(*state, program, NULL);
    const NlpPoint point = nlp_point_create(*state, program, NULL);
    double *scratch = NEW(*state, double, program->constraint_count);
    Random random = {1};
    for (int i = 0; i < program->first_value; i++)
        point.w[i] = random_uniform(&random, -1, 1);
    probe_run(&step, NULL, NULL, point.w);
    const double *slopes =
        COPY(*state, double, adjoint_solve(nlp, point.w, point.multipliers, scratch), program->first_value);

    for (int row = 0; row < 3; row++)
        for (int k = 0, at = row * program->stride; k < (row < 2 ? 1 : 9); k++, at++) {
            double costs[2];
            for (int side = 0; side < 2; side++) {
                double *w = COPY(*state, double, point.w, program->variable_count);
                w[at] += side ? 1e-6 : -1e-6;
                probe_run(&step, NULL, NULL, w);
                costs[side] = nlp_evaluate(nlp, w, scratch);
            }
            assert_close(slopes[at], (costs[1] - costs[0]) / 2e-6, 1e-7);
        }
}

static void hamiltonians_are_minimised_within_bounds(void **state) {
    PlanRequest request =
        planning_request(*state,
                         "state x initial=0; control a min=-1 max=2; control b; control c; control d; "
                         "rate x: a + b + d; running: b^2 + b*c/2 + c^2 + exp(d) + exp(-d); horizon 1",
                         METHOD_SWEEP);
    request.scenario.steps = 1;
    const Shooting *shooting =
        builder_create(*state, &request.scenario, (Discretization){.substeps = 1}, NULL);
    Rows inputs = rows_create(*state, shooting->ode.field->shape.inputs, LANE_BLOCK),
         costates = support_random_rows(*state, 1, LANE_BLOCK, -3, 3, &(Random){2});
    hamiltonian_minimize(hamiltonian_create(*state, shooting, shooting->ode.field,
                                            (HamiltonianPoints){inputs, costates, LANE_BLOCK, false}),
                         0, NULL);
    for (int k = 0; k < LANE_BLOCK; k++) {
        const double costate = costates[0][k];
        assert_close(inputs[1][k], costate > 0 ? -1 : 2, 0);
        assert_close(inputs[2][k], -costate * 8 / 15, 1e-6);
        assert_close(inputs[3][k], costate * 2 / 15, 1e-6);
        assert_close(inputs[4][k], asinh(-costate / 2), 5e-3);
    }
}

static void sweeps_agree_with_the_default_method(void **state) {
    const char *const systems[] = {
        TUMOUR,
        "state x initial=1; control u; rate x: u; running: x^2 + u^2 + 1e4; horizon 2",
        "state x initial=100; control u min=0 max=1; rate x: x*u; running: -x*(1 - u); horizon 5",
        "state x initial=0 final=1; state v initial=0 final=0; control u; " MASS "running: u^2; horizon 1",
        "state x initial=0 final=1; control u min=0 max=1; rate x: u; running: (1 + t)*u; horizon 2",
        "state x initial=0 max=0.5; control u; rate x: u; running: u^2 + (x - 2)^2; horizon 2",
        "state x initial=0; control u; control w; rate x: u + w; path: u^2 + w^2 <= 1; end: x >= 1.3; "
        "running: u^2 + 3*w^2; horizon 1",
        "discrete; state x initial=3 final=1; control u min=-1; rate x: x + sin(x)/4 + u; running: u^2 + "
        "x^2; horizon 5",
    };
    for (int i = 0; i < COUNT_OF(systems); i++)
        for (Method method = METHOD_SWEEP; method <= METHOD_MSA; method++) {
            PlanRequest request = planning_request(*state, systems[i], method);
            request.scenario.steps = request.scenario.system->spec.discrete ? 0 : 20;
            const Plan plan = planning_solve(*state, &request, PLAN_APPROXIMATE);
            assert_close(plan.cost, planning_optimum(*state, request).cost, 2e-5);
            assert_true(plan.check.violation < 1e-5);
        }
}

static void a_sweep_is_bang_bang_where_the_hamiltonian_is_linear(void **state) {
    const PlanRequest request = planning_request(
        *state, "state x initial=100; control u min=0 max=1; rate x: x*u; running: -x*(1 - u); horizon 5",
        METHOD_SWEEP);
    const Plan plan = planning_solve(*state, &request, PLAN_APPROXIMATE);
    for (int k = 0; k < 100; k++)
        assert_close(plan.controls[k], k < 80, 1e-12);
}

static void costates_agree_with_the_default_method(void **state) {
    for (Method method = METHOD_SWEEP; method <= METHOD_LQR; method++) {
        PlanRequest request = planning_request(*state, TRACKER, method);
        request.costates = true;
        const Plan plan = planning_solve(*state, &request, PLAN_APPROXIMATE),
                   best = planning_optimum(*state, request);
        for (int i = 0; i < 2 * 101; i++)
            assert_close(plan.costates[i], best.costates[i], 5e-3);
    }
}

static void the_gains_solve_the_riccati_equation(void **state) {
    /* The second is stiff: its gain falls from 100 to almost nothing within a step. */
    const double weights[] = {1, 1e-4};
    for (int i = 0; i < COUNT_OF(weights); i++) {
        PlanRequest request = planning_request(
            *state, "state x initial=1; control u; parameter r=1; rate x: u; running: x^2 + r*u^2; horizon 2",
            METHOD_LQR);
        request.scenario.settings[0] = (Signal){&weights[i], .count = 1};
        const Plan plan = planning_solve(*state, &request, PLAN_APPROXIMATE);
        const double rate = 1 / sqrt(weights[i]);
        for (int k = 0; k < 100; k++) {
            assert_close(plan.law.gains[k], -rate * tanh(rate * (2 - 0.02 * k)), 1e-8);
            assert_close(plan.law.gains[100 + k], 0, 0);
        }
        assert_close(plan.cost / planning_optimum(*state, request).cost, 1, 1e-3);
    }
}

static void the_regulator_tracks_a_reference(void **state) {
    double goal[100];
    for (int k = 0; k < 100; k++)
        goal[k] = k < 50 ? -1 : 3;
    PlanRequest request = planning_request(*state, TRACKER, METHOD_LQR);
    request.scenario.settings[0] = (Signal){goal, .count = 100};
    const Plan plan = planning_solve(*state, &request, PLAN_APPROXIMATE);
    assert_close(plan.cost, planning_optimum(*state, request).cost, 1e-7);
    for (size_t i = 0; i < 2; i++)
        for (int k = 0; k < 100; k++) {
            const double *gains = plan.law.gains + i * 300 + k, *x = plan.trajectory.states + k;
            assert_close(gains[0] * x[0] + gains[100] * x[101] + gains[200], plan.controls[i * 100 + k],
                         0.06);
        }
}

static void a_discrete_regulator_is_optimal(void **state) {
    const PlanRequest request = planning_request(
        *state, "discrete; state x initial=1; control u; rate x: x + u; running: x^2 + u^2; horizon 40",
        METHOD_LQR);
    const Plan plan = planning_solve(*state, &request, PLAN_OPTIMAL);
    const double golden = (1 + sqrt(5)) / 2;
    assert_close(plan.cost, golden, 1e-12);
    assert_close(plan.law.gains[0], 1 - golden, 1e-12);
}

static void learned_models_serve_too(void **state) {
    const System *system =
        support_system(*state, "state x initial=0.5; control u; running: x^2 + u^2; horizon 1");
    for (Method method = METHOD_SWEEP; method <= METHOD_LQR; method++) {
        Model *model = support_network(
            *state, system, 4, method == METHOD_LQR ? ACTIVATION_NONE : ACTIVATION_TANH, &(Random){3});
        model->network.asinh_scale = NULL;
        PlanRequest request = {.method = method};
        assert_true(scenario_init(*state, system, model, &request.scenario, &(Error){0}));
        assert_close(planning_solve(*state, &request, PLAN_APPROXIMATE).cost,
                     planning_optimum(*state, request).cost, 1e-6);
        model->network.layers[0].activation = ACTIVATION_TANH;
        assert_int_equal(plan_validate(*state, &request, &(Error){0}), method != METHOD_LQR);
    }
}

static void failures_say_why(void **state) {
    const struct {
        Method method;
        PlanStatus status;
        const char *system, *reason;
    } cases[] = {
        {METHOD_SWEEP, PLAN_INFEASIBLE,
         "state x initial=0 final=2; control u max=1; rate x: u; running: u^2; horizon 1",
         "'x' misses its final value, 2, by 1"},
        {METHOD_HJB, PLAN_DIVERGED, "state x initial=0; control u; rate x: u; running: x; horizon 1",
         "no first plan"},
        {METHOD_MSA, PLAN_DIVERGED, "state x initial=0; control u; rate x: u; running: x; horizon 1",
         "no minimum"},
        {METHOD_SWEEP, PLAN_DIVERGED,
         "state x initial=-1; control u; rate x: u + log(x); running: u^2 + x; horizon 1", "log"},
        {METHOD_LQR, PLAN_DIVERGED, "state x initial=1; control u; rate x: u; running: u^2 - x^2; horizon 2",
         "back to t = 0.42"},
        {METHOD_LQR, PLAN_DIVERGED, "state x initial=1; control u; rate x: u; running: -u^2; horizon 2",
         "square of every control"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const PlanRequest request = planning_request(*state, cases[i].system, cases[i].method);
        assert_contains(planning_solve(*state, &request, cases[i].status).reason, cases[i].reason);
    }
    PlanRequest request = planning_request(*state, TUMOUR, METHOD_MSA);
    request.max_iterations = 2;
    assert_int_equal(planning_solve(*state, &request, PLAN_ITERATION_LIMIT).iterations, 2);
}

static void what_a_method_cannot_do_is_refused(void **state) {
#define LINE "state x initial=1; control u; horizon 1; "
    const struct {
        Method method;
        const char *system, *message;
    } cases[] = {
        {METHOD_LQR, LINE "rate x: x*u; running: u^2", "nonlinear equation for 'x'"},
        {METHOD_LQR, LINE "rate x: u/x; running: u^2", "nonlinear equation for 'x'"},
        {METHOD_LQR, LINE "rate x: u; running: u^2 + abs(x)", "running cost that is not quadratic"},
        {METHOD_LQR, LINE "rate x: u; running: u^2; terminal: x^4", "terminal cost that is not quadratic"},
        {METHOD_LQR, LINE "rate x: u; running: x^2 + x*u", "without the square of 'u'"},
        {METHOD_LQR, LINE "control w max=1; rate x: u; running: u^2 + w^2", "bounds, which 'w' has"},
        {METHOD_LQR, LINE "rate x: u; running: u^2; end: x >= 0", "constraints"},
        {METHOD_HJB, LINE "state y initial=0 final=1; rate x: u; rate y: u", "a final value, which 'y' has"},
        {METHOD_HJB, LINE "discrete; rate x: u", "discrete time"},
        {METHOD_NEURAL_CONTROL, LINE "discrete; rate x: u", "discrete time"},
        {METHOD_SWEEP, LINE "state y; rate x: u; rate y: u", "a free initial value, which 'y' has"},
        {METHOD_SWEEP, LINE "control w rate=1; rate x: u", "a max_rate, which 'w' has"},
        {METHOD_SWEEP, LINE "state y initial=0 min=0 penalty=1; rate x: u; rate y: u", "a soft limit"},
        {METHOD_MSA, "state x initial=1; control u; rate x: u; horizon min=1 max=2", "a free final time"},
        {METHOD_MSA, "state x initial=1; rate x: x; horizon 1", "without controls"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const PlanRequest request = planning_request(*state, cases[i].system, cases[i].method);
        Error error;
        assert_false(plan_validate(*state, &request, &error));
        assert_string_equal(error.path, "/method");
        assert_contains(error.message, cases[i].message);
    }
    const PlanRequest switched_off =
        planning_request(*state, LINE "parameter a=0; rate x: exp(-t)*u + a*x^3; running: u^2", METHOD_LQR);
    assert_true(plan_validate(*state, &switched_off, &(Error){0}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_adjoint_gives_the_gradient),
        ARENA_TEST(hamiltonians_are_minimised_within_bounds),
        ARENA_TEST(sweeps_agree_with_the_default_method),
        ARENA_TEST(a_sweep_is_bang_bang_where_the_hamiltonian_is_linear),
        ARENA_TEST(costates_agree_with_the_default_method),
        ARENA_TEST(the_gains_solve_the_riccati_equation),
        ARENA_TEST(the_regulator_tracks_a_reference),
        ARENA_TEST(a_discrete_regulator_is_optimal),
        ARENA_TEST(learned_models_serve_too),
        ARENA_TEST(failures_say_why),
        ARENA_TEST(what_a_method_cannot_do_is_refused),
    };
    return RUN_TESTS(tests);
}
