/* Plans against known answers, and failures against what they should say. */
#include <pthread.h>

#include "plan/plan.h"
#include "simulation/simulate.h"
#include "support.h"

#define MASS "rate x: v; rate v: u; "
#define REST_TO_REST "state x initial=0 final=1; state v initial=0 final=0; "
static const char PENDULUM[] =
    "state x initial=0 final=3.14159; state v initial=0 final=0 min=-2 max=2; "
    "control u min=-0.6 max=0.6; rate x: v; rate v: u - sin(x); running: u^2; horizon 12";

static PlanRequest request_for(Arena *arena, const char *system) {
    PlanRequest request = {.solver = SOLVER_RICCATI};
    request.scenario = support_scenario(arena, system);
    return request;
}

static Plan solve(Arena *arena, const PlanRequest *request) {
    return support_plan(arena, request, NULL);
}

static Plan solve_optimally(Arena *arena, const PlanRequest *request) {
    const Plan plan = solve(arena, request);
    if (plan.status != PLAN_OPTIMAL)
        fail_msg("%s: %s", PLAN_STATUS_NAMES[plan.status], plan.reason);
    assert_null(plan.reason);
    assert_true(plan.check.step_error <= 1e-6);
    return plan;
}

static void both_solvers_find_known_optima(void **state) {
    const struct {
        const char *system;
        double cost, tolerance; /* which allows for holding the control over a step */
    } cases[] = {
        {REST_TO_REST "control u; " MASS "running: u^2; horizon 1", 12 / (1 - 1e-4), 1e-8},
        {REST_TO_REST "control u min=-1 max=1; " MASS "terminal: t; horizon min=0.1 max=9", 2, 1e-6},
        {"state x initial=1; control u; rate x: u; running: x^2 + u^2; horizon 2", tanh(2), 1e-4},
        {"state x initial=0 min=0; control u min=-1 max=1; rate x: u; running: x + u^2; horizon 1", 0, 1e-8},
        {"state x initial=0 final=0 max=0.125; state v initial=1 final=-1; control u; " MASS
         "running: u^2/2; horizon 1",
         32. / 9, 1e-3},
        {"state x initial=0; state y initial=0; control u guess=1; control w; rate x: u; rate y: w; path: "
         "u^2 + w^2 == 1; "
         "terminal: -3*x - 4*y; horizon 1",
         -5, 1e-7},
        {"state x initial=0; state y initial=0; control u; control w; rate x: u; rate y: w; end: x + y >= 2; "
         "end: 2*x + 2*y >= 4; end: x == y; end: y == x; running: u^2 + w^2; horizon 1",
         2, 1e-7},
        {"state x final=1; control u; rate x: u; running: u^2 + (x - 1)^2; terminal: 1; horizon 1", 1, 1e-8},
        {"state x initial=0 final=100; state v; rate x: v; rate v: -10; terminal: v; horizon 100", -499,
         1e-8},
        {"discrete; state x initial=3 final=0; control u; rate x: x + u; running: u^2; horizon 3", 3, 1e-8},
        {"state x initial=0 min=0; state y initial=1; control u; control w min=2 max=2; rate x: 0; rate y: "
         "u; "
         "running: (u - w)^2 + x + w; horizon 1",
         2, 1e-7},
        {"state x initial=1 min=1 max=1; control u; rate x: u - x; running: u^2; horizon 1", 1, 1e-7},
        {"state x initial=0 final=1; control u; rate x: -4000*(x - u); running: u^2; horizon 1", 0.01, 1e-6},
        {"state x initial=300; control u; rate x: u; running: (x - 300.001)^2 + u^2; horizon 2",
         1e-6 * tanh(2), 1e-4},
        {"state x initial=1; control u min=-1 max=1; rate x: u; running: exp(60*(u + 1)) - 60*exp(6)*u; "
         "horizon 1",
         55 * exp(6), 1e-6},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        for (Solver solver = SOLVER_RICCATI; solver <= SOLVER_IPOPT; solver++) {
            PlanRequest request = request_for(*state, cases[i].system);
            request.solver = solver;
            request.scenario.steps = request.scenario.system->spec.discrete ? 0 : 100;
            const Plan plan = solve_optimally(*state, &request);
            assert_int_equal(plan.solver, solver);
            assert_close(cases[i].cost == 0 ? 1 + plan.cost : plan.cost / cases[i].cost, 1,
                         cases[i].tolerance);
            assert_close(plan.check.cost / plan.cost, 1, 1e-5);
        }
}

static void soft_limits_give_way_at_their_price(void **state) {
    /* Where u = 1 would meet the limit, u^2 + price*(1 - u) is least at u = price/2. */
    const struct {
        const char *system;
        double cost, penalty;
    } cases[] = {
        {"state x initial=0 final=1 target_price=1; control u; rate x: u; running: u^2; horizon 1", 0.75,
         0.5},
        {"state x initial=0 final=1 target_price=3; control u; rate x: u; running: u^2; horizon 1", 1, 0},
        {"state x initial=2 max=1 penalty=3; rate x: 0; horizon 1", 3, 3},
        {"state x initial=0; control u; rate x: u; path: u >= 1; running: u^2; horizon 2", 1.5, 1},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        for (Solver solver = SOLVER_RICCATI; solver <= SOLVER_IPOPT; solver++) {
            PlanRequest request = request_for(*state, cases[i].system);
            request.solver = solver;
            if (request.scenario.system->spec.constraint_count > 0)
                request.scenario.system->constraints[0].penalty = 1;
            const Plan plan = solve_optimally(*state, &request);
            assert_close(plan.cost, cases[i].cost, 1e-6);
            assert_close(plan.penalty, cases[i].penalty, 1e-6);
            assert_close(plan.check.violation, 0, 0);
        }
}

static void a_control_changes_no_faster_than_its_rate(void **state) {
    const char *horizons[] = {"horizon 1", "terminal: (t - 1)^2*1e6; horizon min=0.5 max=2"};
    for (int i = 0; i < 2; i++) {
        PlanRequest request = request_for(
            *state,
            arena_printf(
                *state,
                "state x initial=0; control w; control u rate=2; rate x: u + w; running: w^2 + (u - 9)^2; %s",
                horizons[i]));
        assert_close(solve_optimally(*state, &request).controls[100], 9, 1e-5);
        request.scenario.applied[1] = 1;
        const Plan plan = solve_optimally(*state, &request);
        for (int k = 0; k < 100; k++)
            assert_close(plan.controls[100 + k], 1 + 2 * plan.trajectory.time[k + 1], 1e-6);
    }
}

static void a_neural_plan_keeps_near_its_data(void **state) {
    PlanRequest request = request_for(*state, "state x initial=0; control u min=-9 max=9; control w; rate x: "
                                              "0; running: (x - 5)^2 + 0.01*u^2 + (w - 3)^2; horizon 2");
    Model model = {MODEL_NEURAL,
                   .network = {(const char *[]){"x"}, (const char *[]){"u", "w"}, .state_count = 1,
                               .control_count = 2, .layer_count = 1,
                               .layers = &(Layer){1, 3, (double[]){0, 1, 0}, (double[]){0}, ACTIVATION_NONE},
                               .data_min = (double[]){0, -9, -1}, .data_max = (double[]){2, 9, 1}}};
    request.scenario.model = &model;
    Plan plan = solve_optimally(*state, &request);
    assert_close(plan.trajectory.states[100], 2.5, 1e-5);
    assert_close(plan.controls[100], 1.5, 1e-5);
    assert_int_equal(plan.limited_count, 2);
    assert_string_equal(plan.limited_by_data[1], "w");
    request.extrapolate = true;
    plan = solve_optimally(*state, &request);
    assert_close(plan.trajectory.states[100], 5, 1e-3);
    assert_int_equal(plan.limited_count, 0);
}

static void units_do_not_change_the_answer(void **state) {
    const PlanRequest plain = request_for(*state, PENDULUM);
    const double expected = solve_optimally(*state, &plain).cost;
    Random random = {1};
    for (int round = 0; round < 12; round++) {
        double k[5]; /* for x, v, u, time and the cost */
        for (int i = 0; i < 5; i++)
            k[i] = pow(10, random_index(&random, 13) - 6);
        const PlanRequest request = request_for(
            *state,
            arena_printf(*state,
                         "state x initial=0 final=%g; state v initial=0 final=0 min=%g max=%g; control u "
                         "min=%g max=%g; "
                         "rate x: %g*v; rate v: %g*(u/%g - sin(x/%g)); running: %g*(u/%g)^2; horizon %g",
                         3.14159 * k[0], -2 * k[1], 2 * k[1], -0.6 * k[2], 0.6 * k[2], k[0] / k[1] / k[3],
                         k[1] / k[3], k[2], k[0], k[4] / k[3], k[2], 12 * k[3]));
        assert_close(solve_optimally(*state, &request).cost / k[4], expected, 1e-6);
    }
}

static void a_plan_does_what_it_says_when_simulated(void **state) {
    PlanRequest request = request_for(
        *state, "state x initial=1; state v initial=0; control u min=-1 max=1; parameter goal=0; " MASS
                "running: (x - goal)^2 + 0.1*u^2; terminal: (x - goal)^2; output y: x - goal; horizon 2");
    request.scenario.steps = 4;
    request.scenario.settings[0] = (Signal){(double[]){0, 1, 2, 0, 5}, .count = 5};
    const Model *models[] = {
        NULL, support_network(*state, request.scenario.system, 8, ACTIVATION_TANH, &(Random){2})};
    for (int i = 0; i < 2; i++) {
        request.scenario.model = models[i];
        const Plan plan = solve_optimally(*state, &request);
        Simulation run;
        const SimulateRequest replay = {request.scenario, &(Signal){plan.controls, .count = 4},
                                        .integrator = INTEGRATOR_ADAPTIVE};
        assert_true(simulate(*state, &replay, NULL, &run, &(Error){0}));
        assert_close(run.cost, plan.cost, 1e-5);
        assert_close(run.trajectory.states[4], plan.trajectory.states[4], 1e-5);
        assert_close(plan.trajectory.outputs[4], plan.trajectory.states[4] - 5, 1e-14);
    }
}

static void the_check_refines_unless_told_not_to(void **state) {
    const char *systems[] = {
        "state x initial=2; control u; rate x: -5*x^3 + u; running: x^2 + u^2; horizon 10",
        "state x initial=0; control u; rate x: u; running: (x - sin(200*t))^2 + u^2; horizon 3"};
    for (int i = 0; i < COUNT_OF(systems); i++) {
        PlanRequest request = request_for(*state, systems[i]);
        assert_true(solve_optimally(*state, &request).substeps > 2);
        request.substeps = 2;
        const Plan plan = solve(*state, &request);
        assert_int_equal(plan.status, PLAN_INACCURATE);
        assert_int_equal(plan.substeps, 2);
        assert_contains(plan.reason, "give more substeps");
    }
}

static void misleading_sizes_do_not_loosen_the_tolerance(void **state) {
    const struct {
        const char *system;
        double cost;
    } cases[] = {
        /* The control seems to need a size of 1e17 to move x. */
        {REST_TO_REST "control u; rate x: v + 1e-17*u; rate v: u; running: u^2; horizon 1", 12.0012},
        {"state x initial=0 final=1; state v initial=0 final=0 min=-1e18 max=1e18; control u min=-1e15 "
         "max=1e15; " MASS "running: u^2; horizon 1",
         12.0012},
        {REST_TO_REST "control u guess=1e9; " MASS "running: u^2; horizon 1", 12.0012},
        /* Here nothing has any size at the solution. */
        {"state x initial=0; control u; rate x: u; running: x^2 + u^2; horizon 1", 0},
        {"state x initial=0 min=-1 max=7; control u guess=1; rate x: u; running: x^2 + u^2; horizon 1", 0},
        {"state x initial=0; control u min=0 max=3; rate x: u; running: x + u; horizon 1", 0},
        {"state x initial=0; control u guess=1; rate x: u; running: u^4; horizon 1", 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const PlanRequest request = request_for(*state, cases[i].system);
        assert_close(solve_optimally(*state, &request).cost, cases[i].cost, 1e-7);
    }
    double costs[2];
    for (int i = 0; i < 2; i++) {
        const PlanRequest request = request_for(
            *state, arena_printf(
                        *state,
                        "state x initial=0 final=0 max=0.125; state v initial=1 final=-1; control u %s; " MASS
                        "running: u^2; horizon 1",
                        i ? "min=-1e15 max=1e15" : ""));
        costs[i] = solve_optimally(*state, &request).cost;
    }
    assert_close(costs[1], costs[0], 1e-7);
}

static void an_optimum_on_a_kink_is_found(void **state) {
    const struct {
        const char *system;
        double cost;
        PlanStatus status;
    } cases[] = {
        /* Push for 0.5, coast, and brake for 0.5. */
        {REST_TO_REST "control u min=-1 max=1; " MASS "running: abs(u); horizon 2.5", 1, PLAN_OPTIMAL},
        {REST_TO_REST "control u min=-1 max=1; parameter w=3; " MASS
                      "running: w*(1 + max(u, 0))/2; horizon 2.5",
         4.5, PLAN_OPTIMAL},
        {"state x initial=0; control u; rate x: u; running: u^2; terminal: -10*min(x - 1, 1 - x); horizon 2",
         0.5, PLAN_OPTIMAL},
        {"state x initial=0; control u min=-1 max=2; rate x: u; running: -abs(u); horizon 1", -2,
         PLAN_OPTIMAL},
        {"state x initial=0; control u; rate x: u; running: u^2; terminal: exp(10*abs(x - 1)); horizon 2",
         1.5, PLAN_APPROXIMATE},
        {"state x initial=0.5; control u min=-1 max=1; rate x: u; running: abs(x) + 0.001*u^2; horizon 1",
         0.1255, PLAN_APPROXIMATE},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const PlanRequest request = request_for(*state, cases[i].system);
        const Plan plan = solve(*state, &request);
        assert_int_equal(plan.status, cases[i].status);
        assert_close(plan.cost, cases[i].cost, plan.status == PLAN_OPTIMAL ? 1e-7 : 1e-4);
        assert_close(plan.penalty, 0, 0);
    }
}

static void a_saddle_is_not_an_optimum(void **state) {
    for (Solver solver = SOLVER_RICCATI; solver <= SOLVER_IPOPT; solver++) {
        PlanRequest request = request_for(
            *state,
            "state x initial=0; control u; rate x: u; running: u^2; terminal: (x^2 - 1)^2; horizon 1");
        request.solver = solver;
        assert_close(solve_optimally(*state, &request).cost, 0.75, 1e-7);
    }
}

static void an_obstacle_dead_ahead_is_passed(void **state) {
    for (uint64_t seed = 0; seed < 4; seed++) {
        PlanRequest request = request_for(
            *state,
            "state x initial=0 final=30; state y initial=0 final=0 min=-6 max=6; state h initial=0 final=0; "
            "state v initial=5 min=0 max=12; control a min=-4 max=2; control d min=-0.5 max=0.5 rate=0.6; "
            "rate x: v*cos(h); rate y: v*sin(h); rate h: v*tan(d)/2.7; rate v: a; "
            "path: (x - 15)^2 + y^2 >= 2.5^2; running: a^2 + 10*d^2; horizon 6");
        request.seed = seed;
        const Trajectory path = solve_optimally(*state, &request).trajectory;
        assert_close(fabs(path.states[path.nodes + path.nodes / 2]), 2.5, 0.01);
    }
}

static void failures_are_explained(void **state) {
    const struct {
        const char *system;
        PlanStatus status;
        const char *reason;
    } cases[] = {
        {"state x initial=0 final=3; control u min=-1 max=1; rate x: u; running: u^2; horizon 1",
         PLAN_INFEASIBLE, "'x' misses its final value, 3, by 2"},
        {"state x initial=0 max=1; control u min=2 max=3; rate x: u; horizon 1", PLAN_INFEASIBLE,
         "'x' leaves its bounds [-inf, 1] by 1 at t = 1"},
        {"state x initial=0; control u; rate x: u; path: x >= 0.5; running: u^2; horizon 1", PLAN_INFEASIBLE,
         "'x >= 0.5' is broken by 0.5 at t = 0"},
        {"state x initial=2 max=1.5; rate x: -x; horizon 1", PLAN_INFEASIBLE,
         "the initial value of 'x', 2, is 0.5 outside"},
        {"state x initial=1; control u; rate x: u; running: log(-1 - x^2); horizon 1", PLAN_DIVERGED,
         "the running cost is not finite at t = 0, where x = 1"},
        {"state x initial=1; control u; rate x: u + sqrt(0.5 - t); running: u^2; horizon 1", PLAN_DIVERGED,
         "the equation for 'x' is not finite"},
        {"state x initial=0; control u; rate x: u; terminal: x; horizon 1", PLAN_DIVERGED, "no minimum"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        for (Solver solver = SOLVER_AUTO; !SOLVERS[solver].slow; solver++) {
            PlanRequest request = request_for(*state, cases[i].system);
            request.solver = solver;
            request.scenario.steps = 20;
            const Plan plan = solve(*state, &request);
            assert_contains(plan.reason, cases[i].reason);
            assert_int_equal(plan.status, cases[i].status);
        }
}

static void limits_on_iterations_and_time_are_obeyed(void **state) {
    PlanRequest request = request_for(*state, PENDULUM);
    request.solver = SOLVER_AUTO;
    request.max_iterations = 3;
    Plan plan = solve(*state, &request);
    assert_int_equal(plan.status, PLAN_ITERATION_LIMIT);
    assert_int_equal(plan.iterations, 3);

    Error error;
    assert_true(plan_solve(*state, &request, &(Monitor){.deadline = 1e-9}, &plan, &error));
    assert_int_equal(plan.status, PLAN_TIME_LIMIT);
    atomic_bool cancelled = true;
    assert_false(plan_solve(*state, &request, &(Monitor){.cancelled = &cancelled}, &plan, &error));
    assert_int_equal(error.kind, ERROR_STOPPED);
}

static void a_guess_chooses_the_valley_and_more_starts_find_the_deepest(void **state) {
    PlanRequest request =
        request_for(*state, "state x initial=0; control u min=-3 max=3; rate x: u; running: 0.01*u^2; "
                            "terminal: 100*(x^2 - 1)^2 + x; horizon 1");
    request.guess.controls = &(Signal){&(double){1}, .count = 1};
    request.guess.states = &(Signal){(double[]){0, 1}, .count = 2};
    assert_close(solve_optimally(*state, &request).cost, 1, 0.02);
    request.starts = 16;
    const Plan best = solve_optimally(*state, &request);
    assert_close(best.cost, -1, 0.02);
    assert_memory_equal(solve_optimally(*state, &request).controls, best.controls, 100 * sizeof(double));
}

static void an_earlier_plan_is_a_quick_start(void **state) {
    PlanRequest request = request_for(*state, PENDULUM);
    const Plan cold = solve_optimally(*state, &request);
    request.guess.states =
        (Signal[]){{cold.trajectory.states, .count = 101}, {cold.trajectory.states + 101, .count = 101}};
    request.guess.controls = &(Signal){cold.controls, .count = 100};
    const Plan warm = solve_optimally(*state, &request);
    assert_close(warm.cost, cold.cost, 1e-6);
    assert_true(2 * warm.iterations <= cold.iterations);
}

typedef struct {
    const PlanRequest *request;
    Plan plan;
    Arena *arena;
} Work;

static void *plan_on_thread(void *context) {
    Work *work = context;
    plan_solve(work->arena, work->request, NULL, &work->plan, &(Error){0});
    return NULL;
}

static void ipopt_solves_run_side_by_side(void **state) {
    PlanRequest request = request_for(*state, PENDULUM);
    request.solver = SOLVER_IPOPT;
    request.scenario.steps = 30;
    const double alone = solve_optimally(*state, &request).cost;
    pthread_t threads[4];
    Work work[4];
    for (int i = 0; i < 4; i++) {
        work[i] = (Work){.request = &request, .arena = arena_create(1 << 28)};
        assert_int_equal(pthread_create(&threads[i], NULL, plan_on_thread, &work[i]), 0);
    }
    for (int i = 0; i < 4; i++) {
        pthread_join(threads[i], NULL);
        arena_destroy(work[i].arena);
        assert_close(work[i].plan.cost, alone, 1e-9);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(both_solvers_find_known_optima),
        ARENA_TEST(soft_limits_give_way_at_their_price),
        ARENA_TEST(a_control_changes_no_faster_than_its_rate),
        ARENA_TEST(a_neural_plan_keeps_near_its_data),
        ARENA_TEST(units_do_not_change_the_answer),
        ARENA_TEST(a_plan_does_what_it_says_when_simulated),
        ARENA_TEST(the_check_refines_unless_told_not_to),
        ARENA_TEST(misleading_sizes_do_not_loosen_the_tolerance),
        ARENA_TEST(an_optimum_on_a_kink_is_found),
        ARENA_TEST(a_saddle_is_not_an_optimum),
        ARENA_TEST(an_obstacle_dead_ahead_is_passed),
        ARENA_TEST(failures_are_explained),
        ARENA_TEST(limits_on_iterations_and_time_are_obeyed),
        ARENA_TEST(a_guess_chooses_the_valley_and_more_starts_find_the_deepest),
        ARENA_TEST(an_earlier_plan_is_a_quick_start),
        ARENA_TEST(ipopt_solves_run_side_by_side),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
