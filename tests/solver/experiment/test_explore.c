/* Sampling a plant, and the loop that alternates that with fitting and planning. */
#include "data/moments.h"
#include "experiment/explore.h"
#include "experiment/sample.h"
#include "learning.h"
#include "plan/plan.h"
#include "simulation/simulate.h"

static const char DRAIN[] = "state x initial=1 min=0 max=4; control u min=-1 max=3; parameter k=0.5;"
                            "rate x: u - k*x; running: (x - 2)^2 + u^2; horizon 2";

static Scenario scenario_of(Arena *arena, const System *system, const Model *model) {
    Scenario scenario;
    assert_true(scenario_init(arena, system, model, &scenario, &(Error){0}));
    return scenario;
}

static Sample sampled(Arena *arena, const char *system, SampleRequest request) {
    request.scenario = scenario_of(arena, support_system(arena, system), NULL);
    Sample runs;
    assert_true(sample(arena, &request, NULL, &runs, &(Error){0}));
    return runs;
}

/* Of the values, or with a lag, of their changes within a trajectory. */
static Moments describe(const Sample *runs, const char *name, int lag) {
    const double *values = column_named(&runs->table, name)->values;
    const double *time = column_named(&runs->table, "t")->values;
    Moments moments = {0};
    for (int row = lag; row < runs->table.rows; row++)
        if (time[row] >= time[row - lag])
            moments_add(&moments, values[row] - (lag ? values[row - lag] : 0));
    return moments;
}

static void each_strategy_has_its_statistics(void **state) {
    SampleRequest request = {.trajectories = 30, .excitation = {.strategy = STRATEGY_UNIFORM}};
    Sample runs = sampled(*state, DRAIN, request);
    assert_int_equal(runs.table.rows, 30 * 101);
    assert_close(moments_spread(describe(&runs, "u", 0)), 4 / sqrt(12), 0.03);
    const double *x = column_named(&runs.table, "x")->values, *u = column_named(&runs.table, "u")->values;
    assert_close(x[8], 2 * u[7] + (x[7] - 2 * u[7]) * exp(-0.01), 1e-9);

    request.excitation = (Excitation){.strategy = STRATEGY_RANDOM_WALK, .spread = 0.02};
    runs = sampled(*state, DRAIN, request);
    assert_close(moments_spread(describe(&runs, "u", 1)), 0.08, 0.005);
    assert_true(describe(&runs, "u", 0).min >= -1 && describe(&runs, "u", 0).max <= 3);

    request.excitation =
        (Excitation){STRATEGY_AROUND, &(Signal){(double[]){1}, .count = 1}, .spread = 0.05, .smoothing = 3};
    runs = sampled(*state, DRAIN, request);
    assert_close(describe(&runs, "u", 0).mean, 1, 0.03);
    assert_close(moments_spread(describe(&runs, "u", 0)), 0.2, 0.03);
    assert_close(moments_spread(describe(&runs, "u", 1)), 0.2 / (3 * M_SQRT2), 0.01);
}

static void starts_and_noise_are_shares_of_the_range(void **state) {
    const char still[] = "state x initial=1 min=-4 max=6; rate x: 0; horizon 1";
    Sample runs = sampled(*state, still, (SampleRequest){.trajectories = 20, .noise = 0.01});
    assert_close(moments_spread(describe(&runs, "x", 0)), 0.1, 0.01);
    runs = sampled(*state, still, (SampleRequest){.trajectories = 100, .start_spread = 0.05});
    assert_close(moments_spread(describe(&runs, "x", 0)), 0.5, 0.1);
    assert_close(describe(&runs, "x", 1).max, 0, 0);
}

static void a_run_that_blows_up_is_kept_until_then(void **state) {
    const Sample runs = sampled(*state, "state x initial=1; rate x: -1 - 1e-9*sqrt(x - 0.005); horizon 2",
                                (SampleRequest){.trajectories = 2});
    assert_int_equal(runs.cut_short, 2);
    assert_int_equal(runs.table.rows, 2 * 50);
}

static Plan planned(Arena *arena, const System *system, const Model *model) {
    Plan plan;
    assert_true(plan_solve(arena, &(PlanRequest){.scenario = scenario_of(arena, system, model)}, NULL, &plan,
                           &(Error){0}));
    assert_int_equal(plan.status, PLAN_OPTIMAL);
    return plan;
}

static void exploring_finds_the_true_optimum(void **state) {
    const System *system = support_system(*state, "state x initial=1 min=0 max=4; control u min=-1 max=3; "
                                                  "rate x: u - sin(x); running: (x - 2)^2 + u^2; horizon 2");
    const TrainRequest request = {.system = system,
                                  .kind = MODEL_NEURAL,
                                  .hidden = (int[]){6},
                                  .hidden_count = 1,
                                  .activation = ACTIVATION_TANH};
    ExploreResult explored;
    assert_true(explore(*state, &request, (Exploration){.trajectories = 14}, NULL, &explored, &(Error){0}));
    assert_true(explored.confirmed && explored.trajectories <= 14);
    const Plan plan = planned(*state, system, &explored.training.model);
    const SimulateRequest trial = {scenario_of(*state, system, NULL),
                                   control_signals(*state, system, plan.controls, 100),
                                   .integrator = INTEGRATOR_ADAPTIVE};
    Simulation simulation;
    assert_true(simulate(*state, &trial, NULL, &simulation, &(Error){0}));
    assert_close(simulation.cost, planned(*state, system, NULL).cost, 1e-5);
}

static void exploring_stops_once_the_plan_comes_true(void **state) {
    const TrainRequest request = {.system = support_system(*state, DRAIN),
                                  .fit = &(FittedParameter){"k", 2, 0, .max = 10},
                                  .fit_count = 1};
    ExploreResult explored;
    assert_true(explore(*state, &request, (Exploration){.trajectories = 60}, NULL, &explored, &(Error){0}));
    assert_true(explored.confirmed);
    assert_int_equal(explored.round_count, 2);
    assert_close(explored.training.model.parameters[0].value, 0.5, 1e-6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(each_strategy_has_its_statistics),
        ARENA_TEST(starts_and_noise_are_shares_of_the_range),
        ARENA_TEST(a_run_that_blows_up_is_kept_until_then),
        ARENA_TEST(exploring_finds_the_true_optimum),
        ARENA_TEST(exploring_stops_once_the_plan_comes_true),
    };
    return RUN_TESTS(tests);
}
