/* What a run would teach, and choosing trials by that. */
#include "experiment/information.h"
#include "experiment/trials.h"
#include "learning.h"
#include "plan/plan.h"
#include "simulation/simulate.h"

enum { STEPS = 20 };
static const double DEVIATION = 0.1, NOISE = 0.5;

/* Only `u` shows the uncertain gain, and the plan leaves it at 0. */
static const char GAIN[] = "state x initial=0; control u min=-1 max=1; control v min=-1 max=1; parameter k=2;"
                           "rate x: k*u; running: u^2 + v^2; horizon 1";

static PlanRequest request_for(Arena *arena, bool uncertain) {
    Model *model = NEW(arena, Model, 1);
    model->parameters = COPY(arena, NamedValue, &((NamedValue){"k", 2}), 1);
    model->parameter_count = 1;
    model->noise =
        (NoiseLevels){COPY(arena, NamedValue, &((NamedValue){"x", NOISE}), 1), .measurement_count = 1};
    if (uncertain)
        model->uncertainty =
            (Uncertainty){.count = 1,
                          .parameters = COPY(arena, UncertainParameter,
                                             &((UncertainParameter){"k", 2, -INFINITY, INFINITY}), 1),
                          .covariance = COPY(arena, double, &(double){DEVIATION * DEVIATION}, 1)};
    PlanRequest request = {0};
    assert_true(scenario_init(arena, support_system(arena, GAIN), model, &request.scenario, &(Error){0}));
    request.scenario.steps = STEPS;
    return request;
}

/* The Fisher information in k. */
static double information_of(const double *u) {
    double integral = 0, sum = 0;
    for (int k = 0; k < STEPS; k++)
        sum += square((integral += u[k] / STEPS) / NOISE);
    return sum;
}

static void a_linear_plants_variance_is_that_of_bayes_rule(void **state) {
    double controls[2 * STEPS];
    for (int k = 0; k < 2 * STEPS; k++)
        controls[k] = k < STEPS / 2 ? 1 : 0.5;
    SimulateRequest request = {.scenario = request_for(*state, true).scenario};
    request.controls = control_signals(*state, request.scenario.system, controls, STEPS);
    Simulation run;
    assert_true(simulate(*state, &request, NULL, &run, &(Error){0}));
    const Ensemble *ensemble = ensemble_create(*state, &request, &run.trajectory, run.cost, 1);
    RunInformation predicted;
    assert_true(ensemble_predict(*state, ensemble, request.controls, NULL, &predicted));
    for (int i = 0; i < ENSEMBLE_DRAWS; i++)
        matrix_row(predicted.information, i)[i]++;
    /* The final state is k/2 of its range. */
    const double expected = 0.25 / (1 / square(DEVIATION) + information_of(controls));
    const double found =
        posterior_variance(*state, predicted.information, matrix_gram(*state, predicted.outcome));
    assert_close(found / expected, 1, 0.05);
}

static double mean_information(Arena *arena, bool uncertain) {
    enum { SEEDS = 8 };
    const PlanRequest request = request_for(arena, uncertain);
    Plan plan;
    assert_true(plan_solve(arena, &request, NULL, &plan, &(Error){0}));
    double sum = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        const TrialSet *set = trials_choose(arena, &request, &plan, (TrialRequest){2, 0.1, 0, seed}, NULL);
        assert_memory_equal(trials_controls(arena, set, 0), plan.controls, sizeof(double) * 2 * STEPS);
        sum += information_of(trials_controls(arena, set, 1));
    }
    return sum / SEEDS;
}

static void chosen_trials_teach_more_than_random_ones(void **state) {
    assert_true(mean_information(*state, true) > 2 * mean_information(*state, false));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_linear_plants_variance_is_that_of_bayes_rule),
        ARENA_TEST(chosen_trials_teach_more_than_random_ones),
    };
    return RUN_TESTS(tests);
}
