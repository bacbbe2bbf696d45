/* Controls and policies that are networks. */
#include "indirect/continuous_adjoint.h"
#include "network/network_weights.h"
#include "planning.h"
#include "transcribe/builder.h"

static const char SCALAR[] =
    "state x initial=1; control u; rate x: u; running: x^2 + u^2; terminal: x^2; horizon 1";

typedef struct {
    Policy *policy;
    ContinuousAdjoint *adjoint;
    size_t bytes; /* that the adjoint took */
} Subject;

static Subject create_subject(Arena *arena, int steps) {
    PlanRequest *request = NEW(arena, PlanRequest, 1);
    *request = planning_request(
        arena,
        "state x initial=1; state v initial=0; control u; control w; input d=1; rate x: v*cos(t) + w; "
        "rate v: u*x - sin(x) - d*v; running: x^2*w + u^2; terminal: x*v^2; horizon 2",
        METHOD_NEURAL_CONTROL);
    Random random = {5};
    request->scenario.steps = steps;
    request->scenario.settings[0] =
        (Signal){*support_random_rows(arena, 1, steps, 0, 1, &random), .count = steps};
    const Shooting *shooting =
        builder_create(arena, &request->scenario, (Discretization){.substeps = 1}, NULL);
    Policy *policy =
        policy_create(arena, shooting->program, NEW(arena, double, shooting->program->variable_count),
                      COPY(arena, Interval, (&(Interval){0, 2}), 1), 0, 3, &random);
    for (int i = 0; i < 2; i++)
        network_set_weights(&policy->networks[i], *support_random_rows(arena, 1, 24, -1, 1, &random));
    const size_t before = arena_used(arena);
    ContinuousAdjoint *adjoint = continuous_adjoint_create(arena, shooting, policy);
    return (Subject){policy, adjoint, arena_used(arena) - before};
}

static void the_continuous_adjoint_gives_the_gradient(void **state) {
    const Subject subject = create_subject(*state, 120); /* more than one tile */
    enum { EACH = 22 };
    assert_int_equal(network_weight_count(subject.policy->networks), EACH);
    double gradient[2 * EACH], ignored[2 * EACH], weights[EACH];
    continuous_adjoint_run(subject.adjoint, gradient);
    for (int i = 0; i < 2 * EACH; i++) {
        const Network *network = &subject.policy->networks[i / EACH];
        double costs[3];
        network_get_weights(network, weights);
        for (int turn = 0; turn < 3; turn++) { /* down, up, and back */
            weights[i % EACH] += turn == 1 ? 2e-5 : -1e-5;
            network_set_weights(network, weights);
            costs[turn] = turn < 2 ? continuous_adjoint_run(subject.adjoint, ignored).total : NAN;
        }
        assert_close(gradient[i], (costs[1] - costs[0]) / 2e-5, 1e-6);
    }
}

static void its_memory_does_not_grow_with_the_steps(void **state) {
    assert_in_range(create_subject(*state, 8000).bytes, 1, create_subject(*state, 80).bytes + 1000);
}

static void a_neural_control_nears_the_optimum_and_its_bounds(void **state) {
    PlanRequest request = planning_request(
        *state,
        "state x initial=1; control u min=-0.6 max=0; rate x: u - x^3/10; running: x^2 + u^2; horizon 2",
        METHOD_NEURAL_CONTROL);
    request.scenario.steps = 20;
    const Plan plan = planning_solve(*state, &request, PLAN_APPROXIMATE);
    assert_close(plan.cost, planning_optimum(*state, request).cost, 5e-4);
    assert_close(plan.controls[0], -0.6, 0);
}

static void pretraining_starts_from_the_given_plan(void **state) {
    PlanRequest request = planning_request(*state, SCALAR, METHOD_NEURAL_CONTROL);
    request.scenario.steps = 20;
    request.max_iterations = 1;
    const Plan best = planning_optimum(*state, planning_request(*state, SCALAR, METHOD_NEURAL_CONTROL));
    assert_true(planning_solve(*state, &request, PLAN_ITERATION_LIMIT).cost > 1.9 * best.cost);
    request.guess.controls = &(Signal){best.controls, .count = best.control_points};
    assert_close(planning_solve(*state, &request, PLAN_ITERATION_LIMIT).cost, best.cost, 2e-3);
}

static void a_broken_state_bound_is_reported(void **state) {
    PlanRequest request = planning_request(*state, SCALAR, METHOD_NEURAL_CONTROL);
    request.scenario.steps = 10;
    request.scenario.min[0] = 0.9;
    assert_contains(planning_solve(*state, &request, PLAN_INFEASIBLE).reason, "'x' leaves its bounds");
}

static void a_policy_is_optimal_all_over_its_box(void **state) {
    PlanRequest request = planning_request(*state, SCALAR, METHOD_HJB);
    request.box_min = (double[]){-2};
    request.box_max = (double[]){INFINITY};
    const Plan plan = planning_solve(*state, &request, PLAN_APPROXIMATE);
    assert_close(plan.cost, 1, 1e-3);
    assert_true(plan.law.residual < 0.01);
    assert_close(plan.law.policy->box[0].min, -2, 0);
    assert_close(plan.law.policy->box[0].max, 1 + (1 - exp(-1)) / 2, 1e-3);
    const PolicyEvaluator evaluator = policy_evaluator_create(*state, plan.law.policy);
    for (int i = -3; i <= 2; i++)
        for (int k = 0; k <= 4; k++) { /* the value is x^2 at all times */
            double x = i / 2., u;
            policy_evaluate_point(&evaluator, &x, k / 4., &u);
            assert_close(u, -x, 0.02);
        }
}

static void learned_models_serve_too(void **state) {
    const System *system =
        support_system(*state, "state x initial=0.5; control u min=-1 max=1; running: x^2 + u^2; horizon 1");
    const Model *model = support_network(*state, system, 4, ACTIVATION_TANH, &(Random){3});
    for (Method method = METHOD_NEURAL_CONTROL; method <= METHOD_HJB; method++) {
        PlanRequest request = {.method = method};
        assert_true(scenario_init(*state, system, model, &request.scenario, &(Error){0}));
        request.scenario.steps = 20;
        assert_close(planning_solve(*state, &request, PLAN_APPROXIMATE).cost,
                     planning_optimum(*state, request).cost, 5e-3);
    }
}

static void cancel(void *cancelled, const Progress *progress) {
    *(atomic_bool *)cancelled = progress->iteration >= 1;
}

static void every_iterative_method_reports_and_stops(void **state) {
    const Method methods[] = {METHOD_SWEEP, METHOD_MSA, METHOD_NEURAL_CONTROL, METHOD_HJB};
    for (int i = 0; i < COUNT_OF(methods); i++) {
        const PlanRequest request = planning_request(*state, SCALAR, methods[i]);
        atomic_bool cancelled = false;
        Error error;
        assert_false(
            plan_solve(*state, &request, &(Monitor){0, &cancelled, cancel, &cancelled}, &(Plan){0}, &error));
        assert_int_equal(error.kind, ERROR_STOPPED);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_continuous_adjoint_gives_the_gradient),
        ARENA_TEST(its_memory_does_not_grow_with_the_steps),
        ARENA_TEST(a_neural_control_nears_the_optimum_and_its_bounds),
        ARENA_TEST(pretraining_starts_from_the_given_plan),
        ARENA_TEST(a_broken_state_bound_is_reported),
        ARENA_TEST(a_policy_is_optimal_all_over_its_box),
        ARENA_TEST(learned_models_serve_too),
        ARENA_TEST(every_iterative_method_reports_and_stops),
    };
    return RUN_TESTS(tests);
}
