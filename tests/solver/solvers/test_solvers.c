/* The further solvers against known optima, against the interior-point method, and on what has no answer. */
#include "base/numbers.h"
#include "plan/plan.h"
#include "support.h"

#define MASS "rate x: v; rate v: u; "
#define REST_TO_REST "state x initial=0 final=1; state v initial=0 final=0; "
#define PLANE "state x initial=0; state y initial=0; rate x: u; rate y: w; "
static const char OSCILLATOR[] =
    "state x initial=0 final=0.4; state v initial=1 min=-0.3; control u min=-1.2 max=1; "
    "rate x: v; rate v: (1 - x^2)*v - x + u; running: x^2 + v^2 + u^2; horizon 2";

typedef struct {
    Solver solver;
    Bounding bounding;
} Choice;

static const Choice CHOICES[] = {{SOLVER_SQP, BOUNDING_PROJECTION},
                                 {SOLVER_INEXACT_NEWTON, BOUNDING_PROJECTION},
                                 {SOLVER_AUGMENTED_LAGRANGIAN, BOUNDING_PROJECTION},
                                 {SOLVER_EXTRAGRADIENT, BOUNDING_PROJECTION},
                                 {SOLVER_EXTRAGRADIENT, BOUNDING_REPARAMETRISATION},
                                 {SOLVER_AGDA, BOUNDING_PROJECTION},
                                 {SOLVER_AGDA, BOUNDING_REPARAMETRISATION}};
static const Choice *const END = CHOICES + COUNT_OF(CHOICES);

enum { STEPS = 20 };

static PlanRequest request_for(Arena *arena, const char *system) {
    PlanRequest request = {.seed = 1};
    request.scenario = support_scenario(arena, system);
    request.scenario.steps = request.scenario.system->spec.discrete ? request.scenario.steps : STEPS;
    return request;
}

static Plan attempt(Arena *arena, PlanRequest request, Choice choice, const Monitor *monitor) {
    request.solver = choice.solver;
    request.bounding = choice.bounding;
    const Plan plan = support_plan(arena, &request, monitor);
    assert_int_equal(plan.solver, choice.solver);
    return plan;
}

static Plan solve(Arena *arena, PlanRequest request, Choice choice) {
    const Plan plan = attempt(arena, request, choice, NULL);
    if (plan.status != PLAN_OPTIMAL && !(plan.status == PLAN_APPROXIMATE && SOLVERS[choice.solver].slow))
        fail_msg("%s: %s", SOLVERS[choice.solver].name, plan.reason);
    return plan;
}

static void each_finds_known_optima(void **state) {
    const struct {
        const char *system;
        double cost;
    } cases[] = {
        {REST_TO_REST "control u; " MASS "running: u^2; horizon 1", 12 / (1 - 1.0 / (STEPS * STEPS))},
        {REST_TO_REST "control u min=-1 max=1; " MASS "terminal: t; horizon min=0.1 max=9", 2},
        {PLANE "control u guess=1; control w; path: u^2 + w^2 == 1; terminal: -3*x - 4*y; horizon 1", -5},
        {PLANE "control u; control w; path: u^2 + w^2 <= 1; terminal: -3*x - 4*y; horizon 1", -5},
        {PLANE "control u; control w; end: x + y >= 2; end: 2*x + 2*y >= 4; end: x == y; end: y == x; "
               "running: u^2 + w^2; horizon 1",
         2},
        {PLANE "control u max=1; control w min=2 max=2; running: (u - w)^2; horizon 1", 1},
        {"state x final=1; control u; rate x: u; running: u^2 + (x - 1)^2; terminal: 1; horizon 1", 1},
        {"state x initial=0 final=100; state v; rate x: v; rate v: -10; terminal: v; horizon 100", -499},
        {"discrete; state x initial=3 final=0; control u; rate x: x + u; running: u^2; horizon 3", 3},
        {"state x initial=0; control u min=0; rate x: u; running: u - 0.2*sqrt(u); horizon 1", -0.01},
        {"state x initial=0 final=1 target_price=1; control u; rate x: u; running: u^2; horizon 1", 0.75},
        {"state x initial=0 final=1 target_price=3; control u; rate x: u; running: u^2; horizon 1", 1},
        {"state x initial=0; control u min=0 max=1; rate x: u; terminal: x; horizon 1", 0},
        {"state x initial=0; control u guess=1; rate x: u; running: x^2 + u^2; horizon 1", 0},
        /* The guess is a maximum, where all gradients vanish. */
        {"state x initial=0; control u; rate x: u; running: (u^2 - 1)^2; terminal: 1; horizon 1", 1},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        for (const Choice *choice = CHOICES; choice < END; choice++)
            assert_close(solve(*state, request_for(*state, cases[i].system), *choice).cost, cases[i].cost,
                         1e-6);
}

static void assert_all_agree(Arena *arena, PlanRequest request) {
    request.costates = true;
    const Plan expected = solve(arena, request, (Choice){SOLVER_RICCATI, BOUNDING_PROJECTION});
    for (const Choice *choice = CHOICES; choice < END; choice++) {
        const Plan plan = solve(arena, request, *choice);
        assert_close(plan.cost, expected.cost, 1e-6);
        for (int k = 0; k < plan.control_points; k++)
            assert_close(plan.controls[k], expected.controls[k], 2e-3);
        for (int k = 0; k < 2 * (STEPS + 1); k++)
            assert_close(plan.costates[k], expected.costates[k], 2e-3);
    }
}

static void each_agrees_with_the_interior_point_method_on_every_transcription(void **state) {
    PlanRequest request = request_for(*state, OSCILLATOR);
    assert_all_agree(*state, request);
    request.segments = STEPS / 2;
    assert_all_agree(*state, request);
    request.segments = 0;
    request.method = METHOD_HERMITE_SIMPSON;
    assert_all_agree(*state, request);
}

static void each_plans_with_a_network(void **state) {
    const System *system = support_system(*state, "state x initial=0.5; state v initial=0; control u min=-1 "
                                                  "max=1; running: x^2 + v^2 + u^2; horizon 0.5");
    PlanRequest request = {.extrapolate = true};
    const Model *network = support_network(*state, system, 4, ACTIVATION_TANH, &(Random){1});
    assert_true(scenario_init(*state, system, network, &request.scenario, &(Error){0}));
    request.scenario.steps = STEPS;
    assert_all_agree(*state, request);
}

static void only_projection_reaches_a_bound(void **state) {
    const PlanRequest request =
        request_for(*state, "state x initial=0; control u min=1 max=2; rate x: u; terminal: x; horizon 1");
    for (const Choice *choice = CHOICES; choice < END; choice++) {
        const double control = solve(*state, request, *choice).controls[0];
        const bool inside =
            choice->bounding == BOUNDING_REPARAMETRISATION || choice->solver == SOLVER_INEXACT_NEWTON;
        assert_close(control, 1, 1e-6);
        assert_int_equal(control > 1, inside);
    }
}

static void sqp_solves_a_quadratic_program_at_once(void **state) {
    PlanRequest request = request_for(
        *state, "state x initial=0 final=0 max=0.125; state v initial=1 final=-1; control u; " MASS
                "running: u^2/2; horizon 1");
    const Plan plan = solve(*state, request, CHOICES[0]);
    assert_close(plan.cost, 32. / 9, 1e-2);
    assert_in_range(plan.iterations, 1, 3);
}

static void none_claims_what_has_no_answer(void **state) {
    const char *systems[] = {
        "state x initial=0 final=2; control u min=-1 max=1; rate x: u; running: u^2; horizon 1",
        "state x initial=0; control u; rate x: u; terminal: -x; horizon 1",
        "state x initial=-1; control u; rate x: u; running: u^2 + sqrt(x); horizon 1"};
    for (int i = 0; i < COUNT_OF(systems); i++)
        for (const Choice *choice = CHOICES; choice < END; choice++) {
            PlanRequest request = request_for(*state, systems[i]);
            request.max_iterations = 1000;
            const Plan plan = attempt(*state, request, *choice, NULL);
            assert_in_range(plan.status, PLAN_INFEASIBLE, PLAN_DIVERGED);
            assert_non_null(plan.reason);
            if (i == 0 && !SOLVERS[choice->solver].slow)
                assert_contains(plan.reason, "'x' misses its final value, 2, by 1");
        }
}

static void cancel(void *context, const Progress *progress) {
    if (progress->iteration >= 1)
        atomic_store((atomic_bool *)context, true);
}

static void each_stops_when_told(void **state) {
    for (const Choice *choice = CHOICES; choice < END; choice++) {
        PlanRequest request = request_for(*state, OSCILLATOR);
        request.max_iterations = 2;
        request.substeps = 1;
        const Plan plan = attempt(*state, request, *choice, NULL);
        assert_int_equal(plan.status, PLAN_ITERATION_LIMIT);
        assert_int_equal(plan.iterations, 2);

        atomic_bool cancelled = false;
        Error error;
        request.max_iterations = 0;
        request.solver = choice->solver;
        assert_false(
            plan_solve(*state, &request, &(Monitor){0, &cancelled, cancel, &cancelled}, &(Plan){0}, &error));
        assert_int_equal(error.kind, ERROR_STOPPED);
    }
}

static void only_first_order_methods_reparametrise(void **state) {
    PlanRequest request = request_for(*state, OSCILLATOR);
    request.bounding = BOUNDING_REPARAMETRISATION;
    Error error;
    assert_false(plan_validate(*state, &request, &error));
    assert_contains(error.path, "bounding");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(each_finds_known_optima),
        ARENA_TEST(each_agrees_with_the_interior_point_method_on_every_transcription),
        ARENA_TEST(each_plans_with_a_network),
        ARENA_TEST(only_projection_reaches_a_bound),
        ARENA_TEST(sqp_solves_a_quadratic_program_at_once),
        ARENA_TEST(none_claims_what_has_no_answer),
        ARENA_TEST(each_stops_when_told),
        ARENA_TEST(only_first_order_methods_reparametrise),
    };
    return RUN_TESTS(tests);
}
