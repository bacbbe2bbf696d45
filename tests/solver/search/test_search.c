/* Ties, flat points, poor guesses and further starts, in plans and in controllers. */
#include "controller/controller.h"
#include "kinks/kinks.h"
#include "planning.h"

#define SLIDER "state x initial=0; control u min=-1 max=1; horizon 1; "
#define TO_HALF "terminal: (x - 0.5)^2; "

static Plan plan_of(Arena *arena, const char *system, PlanRequest request, int steps) {
    request.scenario = support_scenario(arena, system);
    request.scenario.steps = steps;
    return support_plan(arena, &request, NULL);
}

static void a_plan_leaves_ties_and_flat_points(void **state) {
    const struct {
        const char *system;
        double cost;
    } cases[] = {
        {SLIDER TO_HALF "rate x: 0.9*max(u, 0) + min(u, 0)/0.9; running: 0.1*u^2", 0.025 / 0.91},
        {SLIDER TO_HALF "rate x: u*abs(u); running: 0.1*u^4", 0.025 / 1.1},
        {SLIDER TO_HALF "rate x: u^3; running: 0.1*u^6", 0.025 / 1.1},
        {SLIDER "rate x: u; running: u^2; terminal: -abs(x)", -0.25},
        {SLIDER "rate x: u; running: u^2 - max(x, 0)", -1.0 / 12},
        {SLIDER "state y initial=0; rate x: u; rate y: min(x, 0); running: u^2; terminal: y", -1.0 / 12},
        {SLIDER "rate x: u; running: u^6; terminal: x^3", -0.25},
    };
    const PlanRequest ways[] = {{.solver = SOLVER_RICCATI},
                                {.solver = SOLVER_IPOPT},
                                {.solver = SOLVER_SQP},
                                {.solver = SOLVER_AUGMENTED_LAGRANGIAN},
                                {.method = METHOD_SINGLE_SHOOTING},
                                {.method = METHOD_HERMITE_SIMPSON}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        for (int j = 0; j < COUNT_OF(ways); j++) {
            const Plan plan = plan_of(*state, cases[i].system, ways[j], 20);
            if (plan.status != PLAN_OPTIMAL || fabs(plan.cost - cases[i].cost) > 1e-4)
                fail_msg("case %d, way %d: %s at %g", i, j, PLAN_STATUS_NAMES[plan.status], plan.cost);
        }
    const Plan newton = plan_of(*state, cases[2].system, (PlanRequest){.solver = SOLVER_INEXACT_NEWTON}, 20);
    assert_true(newton.status != PLAN_OPTIMAL || newton.cost < 0.03);
    const char *joint = SLIDER "control v min=-1 max=1; rate x: u*v^2; running: u^4 + v^4; terminal: -x";
    assert_true(plan_of(*state, joint, (PlanRequest){0}, 20).cost < -1e-3);
}

/* Each step's cost has a minimum at the upper bound, and a lower one near 0. */
static void a_lone_step_follows_its_neighbours(void **state) {
    const double controls[] = {0, 0, 0, 0, 1, 0, 0, 0, 0, 0}, states[11] = {0};
    const PlanRequest request = {
        .guess = {.states = &(Signal){states, .count = 11}, .controls = &(Signal){controls, .count = 10}}};
    const Plan plan = plan_of(*state, SLIDER "rate x: 0; running: u^2*(1.1 - u)", request, 10);
    assert_int_equal(plan.status, PLAN_OPTIMAL);
    assert_close(plan.controls[4], 0, 1e-4);
}

static void a_price_with_times_of_its_own_is_exact(void **state) {
    const struct {
        double change, before, cost;
    } cases[] = {{0.5, 0, 0.375}, {0.5, -1, -0.25}, {0.375, 0, 0.25 * (0.75 + 0.75 + 0.4375)}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        PlanRequest request = planning_request(
            *state,
            "state x initial=0; control u; input p=1; rate x: u; running: p*abs(u) + (u - 1)^2; horizon 1",
            METHOD_MULTIPLE_SHOOTING);
        request.scenario.steps = 4;
        request.scenario.settings[0] =
            (Signal){(double[]){cases[i].before, 1}, 2, (double[]){0, cases[i].change}, .hold = HOLD_ZERO};
        assert_close(planning_solve(*state, &request, PLAN_OPTIMAL).cost, cases[i].cost, 1e-7);
    }
}

static void a_rounded_relu_network_is_nearly_the_same_and_plans(void **state) {
    for (uint64_t seed = 0; seed < 3; seed++) {
        const System *system =
            support_system(*state, "state x initial=1; state v initial=0; control u min=-2 max=2; "
                                   "rate x: v; rate v: u - x; running: x^2 + v^2 + u^2; horizon 1");
        const Model *model = support_network(*state, system, 6, ACTIVATION_RELU, &(Random){seed});
        PlanRequest request = {.extrapolate = true};
        assert_true(scenario_init(*state, system, model, &request.scenario, &(Error){0}));
        request.scenario.steps = 10;
        const Plan sharp = support_plan(*state, &request, NULL);
        assert_true(sharp.status == PLAN_OPTIMAL || sharp.status == PLAN_APPROXIMATE);
        request.scenario.model = model_smoothed(*state, model, system, (double[]){1, 1, 1}, 1e-3);
        assert_false(model_has_kinks(request.scenario.model));
        assert_close(support_plan(*state, &request, NULL).cost, sharp.cost, 1e-3);
    }
}

static void the_guess_of_a_free_horizon_does_not_matter(void **state) {
    for (int power = -3; power <= 3; power++) {
        const char *system = arena_printf(*state,
                                          "state q initial=1 final=0 min=0 max=5; state v initial=2 final=0 "
                                          "min=-2 max=3; control u min=-1 max=1; "
                                          "rate q: v; rate v: u; running: 1; horizon min=0 max=1e6 guess=%g",
                                          pow(10, power));
        const Plan plan = plan_of(*state, system, (PlanRequest){0}, 50);
        assert_int_equal(plan.status, PLAN_OPTIMAL);
        assert_close(plan.horizon, 2 + 2 * sqrt(3), 2e-3);
    }
}

static void more_starts_are_never_worse(void **state) {
    const char *system =
        "state x initial=0; state y initial=0; state a initial=0; control v min=-0.6 max=0.6; "
        "control w min=-0.8 max=0.8; rate x: v*cos(a); rate y: v*sin(a); rate a: w; path: sqrt((x - 1)^2 + "
        "y^2) >= 0.3; "
        "running: (x - 2)^2 + 5*y^2 + 0.1*a^2 + 0.5*v^2 + 0.05*w^2; horizon 5";
    double cost = INFINITY;
    for (int starts = 1; starts <= 16; starts *= 2) {
        const Plan plan = plan_of(*state, system, (PlanRequest){.starts = starts}, 12);
        assert_int_equal(plan.status, PLAN_OPTIMAL);
        assert_true(plan.cost <= cost && plan.check.violation < 1e-3);
        cost = plan.cost;
    }
    assert_true(cost < 6.2); /* it stops in front of the disc for 9.9 */
}

static Controller *controller_of(Arena *arena, const char *system, ControllerMode mode) {
    ControllerSpec spec = {support_scenario(arena, system), .mode = mode, .deadline_ms = 60000};
    spec.scenario.steps = 20;
    Controller *controller = controller_create(arena, &spec, NULL, &(Error){0});
    assert_non_null(controller);
    return controller;
}

static ControllerReply step_at(Controller *controller, double x, const Signal *setting) {
    ControllerReply reply;
    const ControllerStep step = {NAN, &x, .changes.settings = setting};
    assert_true(controller_step(controller, &step, &reply, &(Error){0}));
    return reply;
}

static void a_controller_leaves_a_tie_when_a_setting_changes(void **state) {
    const struct {
        const char *system;
        double setting, control;
    } cases[] = {
        {SLIDER "input p=1; rate x: u; running: p*max(u, 0) + (u - 0.1)^2", -1, 0.6},
        {SLIDER "input p=1; rate x: u; running: p*min(u, 0)*(-1) + u^2", -1, -0.5},
        {SLIDER "input p=0; rate x: u*abs(u); running: 0.1*u^4; terminal: (x - p)^2", 0.275, 0.5},
        {SLIDER "input p=0; rate x: u^3; running: 0.1*u^6; terminal: (x - p)^2", -0.1375, -0.5},
        {SLIDER "input p=0; rate x: u; running: u^2; terminal: -p*max(x, 0)", 1, 0.5},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        for (ControllerMode mode = 0; mode < MODE_COUNT; mode++) {
            Controller *controller = controller_of(*state, cases[i].system, mode);
            for (int k = 0; k < 2; k++)
                assert_close(step_at(controller, 0, NULL).control[0], 0, 1e-4);
            const ControllerReply reply = step_at(controller, 0, &(Signal){&cases[i].setting, .count = 1});
            assert_close(reply.control[0], cases[i].control, 1e-3);
        }
}

static void a_controller_takes_a_price_that_changes_within_a_step(void **state) {
    Controller *controller =
        controller_of(*state, SLIDER "input p=1; rate x: u; running: p*abs(u) + (u - 1)^2", MODE_CONVERGED);
    assert_close(step_at(controller, 0, NULL).control[0], 0.5, 1e-6);
    const Signal price = {(double[]){0, 1}, 2, (double[]){0, 0.075}, .hold = HOLD_ZERO};
    assert_close(step_at(controller, 0, &price).control[0], 0.75, 1e-6);
}

static void a_controller_stays_warm_on_a_kink(void **state) {
    Controller *controller = controller_of(
        *state,
        "state x initial=0.5; control u min=-1 max=1; rate x: u; running: abs(x) + 0.01*u^2; horizon 1",
        MODE_CONVERGED);
    double x = 0.5;
    for (int k = 0; k < 20; k++) {
        const ControllerReply reply = step_at(controller, x, NULL);
        assert_true(plan_status_is_solved(reply.status));
        assert_true(k == 0 || (!reply.cold && reply.iterations < 60));
        x += reply.control[0] / 20;
    }
    assert_close(x, 0, 1e-5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_plan_leaves_ties_and_flat_points),
        ARENA_TEST(a_lone_step_follows_its_neighbours),
        ARENA_TEST(a_price_with_times_of_its_own_is_exact),
        ARENA_TEST(a_rounded_relu_network_is_nearly_the_same_and_plans),
        ARENA_TEST(the_guess_of_a_free_horizon_does_not_matter),
        ARENA_TEST(more_starts_are_never_worse),
        ARENA_TEST(a_controller_leaves_a_tie_when_a_setting_changes),
        ARENA_TEST(a_controller_takes_a_price_that_changes_within_a_step),
        ARENA_TEST(a_controller_stays_warm_on_a_kink),
    };
    return RUN_TESTS(tests);
}
