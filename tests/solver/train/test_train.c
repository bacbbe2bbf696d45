#include "learning.h"
#include "report/predict.h"

static Prediction predicted(Arena *arena, const System *system, const Model *model, const Table *table,
                            int warmup) {
    const PredictRequest request = {system, model, source_of(table), .warmup = warmup};
    Prediction prediction;
    Error error;
    if (!predict_validate(arena, &request, &error) || !predict(arena, &request, NULL, &prediction, &error))
        fail_msg("%s: %s", error.path, error.message);
    return prediction;
}

/* The fitted parameters are the system's own, which it lists in the same order. */
static void assert_recovered(const System *system, TrainResult training, double tolerance) {
    assert_string_equal(training.status, "converged");
    assert_int_equal(training.unidentifiable.count, 0);
    for (int i = 0; i < training.model.parameter_count; i++)
        assert_close(training.model.parameters[i].value / system->settings[i].value, 1, tolerance);
}

static void coarse_uneven_samples_do_not_bias_the_fit(void **state) {
    const System *system = support_system(*state, SPRING);
    const Table *table = measured_table(*state, system, (Experiment){3, 12, 0.8, 0.9, {0}, 1});
    const TrainResult training = trained(*state, FITTING(system, table, FREE("k", 0.5), FREE("c", 2)));
    assert_recovered(system, training, 1e-5);
    assert_true(training.substeps > 1);
}

static void hidden_states_are_seen_through_an_output_with_gaps(void **state) {
    const System *system = support_system(*state, SPRING);
    const Table *table = measured_table(*state, system, (Experiment){2, 60, 0.2, 0, {0}, 2});
    erase_column(table, "x");
    erase_column(table, "v");
    row_fill(column_named(table, "y")->values + 20, 10, NAN);
    const TrainResult training = trained(*state, FITTING(system, table, FREE("k", 1), FREE("c", 1)));
    assert_recovered(system, training, 1e-5);
    assert_int_equal(training.hidden.count, 2);
}

static void badly_scaled_guesses_that_blow_up_are_recovered_from(void **state) {
    const System *system =
        support_system(*state, "state x initial=1000; control u; parameter a=1e-5; parameter b=1000;"
                               "rate x: a*x^2 + b*(1 + u) - x");
    const Table *table = measured_table(*state, system, (Experiment){2, 30, 0.2, 0, {0}, 3});
    assert_recovered(system, trained(*state, FITTING(system, table, FREE("a", 0.1), FREE("b", 1))), 1e-4);
}

static void a_stiff_system_gets_the_substeps_that_it_needs(void **state) {
    const System *system =
        support_system(*state, "state x initial=1; state z initial=0; control u; parameter a=1;"
                               "rate x: u - a*z; rate z: 60*(x - z)");
    const Table *table = measured_table(*state, system, (Experiment){1, 20, 2, 0, {0}, 4});
    assert_recovered(system, trained(*state, FITTING(system, table, FREE("a", 0.3))), 1e-4);
}

static void chaos_is_fitted_on_windows_as_long_as_it_can_be_predicted(void **state) {
    const System *system =
        support_system(*state, "state x initial=1; state y initial=5; state z initial=20;"
                               "parameter s=10; parameter r=28; parameter b=2.667;"
                               "rate x: s*(y - x); rate y: x*(r - z) - y; rate z: x*y - b*z");
    const Table *table = measured_table(*state, system, (Experiment){1, 800, 0.05, 0, {0.5, 0.5, 0.5}, 5});
    const TrainResult training =
        trained(*state, FITTING(system, table, FREE("s", 3), FREE("r", 10), FREE("b", 1)));
    assert_recovered(system, training, 0.03);
    assert_in_range(training.window, 8, 200);
}

static void noise_outside_the_equations_domain_is_tolerated(void **state) {
    const System *system =
        support_system(*state, "state h initial=1; control u; parameter a=1; rate h: 0.3 + u/10 - a*sqrt(h)");
    const Table *table = measured_table(*state, system, (Experiment){2, 100, 0.1, 0, {0.08}, 6});
    assert_recovered(system, trained(*state, FITTING(system, table, FREE("a", 2))), 0.1);
}

static void a_discrete_system_is_fitted_by_its_steps(void **state) {
    const System *system = support_system(
        *state, "discrete; state x initial=0.5; control u; parameter r=2.5; rate x: r*x*(1 - x) + u/20");
    const Table *table = measured_table(*state, system, (Experiment){2, 40, 1, 0, {0}, 7});
    assert_recovered(system, trained(*state, FITTING(system, table, FREE("r", 1))), 1e-8);
    assert_close(trained(*state, small_network(system, table)).rmse[0].value, 0, 1e-4);
}

/* One sensor is fifty times as noisy as the other, and the learner is told neither. */
static void standard_errors_match_the_scatter_of_repeated_fits(void **state) {
    enum { REPEATS = 40 };
    const System *system = support_system(*state, SPRING);
    double squares = 0;
    for (int seed = 0; seed < REPEATS; seed++) {
        const Table *table =
            measured_table(*state, system, (Experiment){1, 60, 0.1, 0, {0.01, 0.5}, (uint64_t)seed});
        erase_column(table, "y");
        const TrainResult training = trained(*state, FITTING(system, table, FREE("k", 1), FREE("c", 1)));
        for (int i = 0; i < 2; i++) {
            squares += square((training.model.parameters[i].value - system->settings[i].value) /
                              training.standard_errors[i]);
            assert_close(training.standard_errors[i], 0, 0.03);
        }
    }
    assert_close(sqrt(squares / (2 * REPEATS)), 1, 0.25);
}

static void confounded_parameters_are_named_and_bounds_hold(void **state) {
    const System *system =
        support_system(*state, "state x initial=1; control u; parameter a=1; parameter b=2;"
                               "parameter c=3; parameter idle=1; rate x: c*u - a*b*x");
    const Table *table = measured_table(*state, system, (Experiment){2, 30, 0.1, 0, {0.001}, 8});
    TrainResult training =
        trained(*state, FITTING(system, table, FREE("a", 3), FREE("b", NAN), FREE("c", 1), FREE("idle", 5)));
    assert_int_equal(training.unidentifiable.count, 3);
    assert_true(isinf(training.standard_errors[0]) && isinf(training.standard_errors[1]));
    assert_close(training.model.parameters[2].value, 3, 0.01);
    assert_close(training.model.parameters[3].value, 5, 0);

    const Model earlier = training.model;
    TrainRequest request = FITTING(system, table, (FittedParameter){"c", NAN, 0, .max = 2.9});
    request.start_from = &earlier;
    training = trained(*state, request);
    assert_close(training.model.parameters[0].value, 2.9, 0);
    assert_close(training.model.parameters[1].value, earlier.parameters[0].value, 0);
}

static void a_network_predicts_runs_that_it_never_saw(void **state) {
    const System *plant = support_system(*state, TANK), *known = support_system(*state, "state h; control u");
    TrainRequest request =
        small_network(known, measured_table(*state, plant, (Experiment){4, 50, 0.2, 0.3, {0}, 9}));
    const Table *unseen = measured_table(*state, plant, (Experiment){2, 50, 0.2, 0, {0}, 10});
    const TrainResult training = trained(*state, request);
    assert_true(network_check(&training.model.network, &(Error){0}));
    assert_close(predicted(*state, known, &training.model, unseen, 0).rmse[0].value, 0, 2e-4);

    const double *weights = training.model.network.layers[0].weights, first = weights[0];
    assert_memory_equal(trained(*state, request).model.network.layers[0].weights, weights, 12 * sizeof first);
    request.seed = 1;
    assert_true(trained(*state, request).model.network.layers[0].weights[0] != first);
    request.start_from = &training.model;
    assert_true(trained(*state, request).rmse[0].value < 1.1 * training.rmse[0].value);
    assert_true(weights[0] == first);
}

static void networks_cope_with_noise_hidden_states_and_partial_equations(void **state) {
    const System *plant = support_system(*state, SPRING);
    const Table *table = measured_table(*state, plant, (Experiment){5, 80, 0.2, 0, {0.02, 0.02}, 11});
    const Table *unseen = measured_table(*state, plant, (Experiment){1, 80, 0.2, 0, {0}, 12});
    erase_column(table, "y");
    erase_column(unseen, "y");
    TrainRequest request =
        small_network(support_system(*state, "state x; state v; control u; rate x: v; rate v: u - x"), table);
    request.residual = true;
    TrainResult training = trained(*state, request);
    assert_close(predicted(*state, request.system, &training.model, unseen, 1).rmse[0].value, 0, 0.03);

    erase_column(table, "v");
    erase_column(unseen, "v");
    request = small_network(support_system(*state, "state x; state v; control u"), table);
    training = trained(*state, request);
    assert_close(predicted(*state, request.system, &training.model, unseen, 20).rmse[0].value, 0, 0.06);
}

static void prediction_uses_only_the_warm_up(void **state) {
    const System *system = support_system(*state, SPRING);
    const Table *table = measured_table(*state, system, (Experiment){2, 40, 0.5, 0.5, {0}, 13});
    const double *v = COPY(*state, double, column_named(table, "v")->values, table->rows);
    erase_column(table, "v");
    const Prediction seeing = predicted(*state, system, NULL, table, 10);
    const Trajectory second = seeing.trajectories[1];
    assert_int_equal(second.nodes, 43);
    assert_close(second.states[43 + 42], v[40 + 42], 1e-5);
    assert_close(second.outputs[42], column_named(table, "y")->values[40 + 42], 1e-5);

    row_fill(column_named(table, "x")->values + 50, 33, 7);
    const Prediction misled = predicted(*state, system, NULL, table, 10);
    assert_memory_equal(misled.trajectories[1].states, second.states, 86 * sizeof *v);
    assert_true(misled.rmse[0].value > 1);
}

static void a_model_that_diverges_is_predicted_until_then(void **state) {
    const System *system = support_system(*state, "state x; rate x: x^2");
    const Table *table = written_table(*state, "t,x;0,1;0.1,;0.2,;0.3,;0.4,;0.5,;0.7,;0.9,;1.1,;1.3,;1.5,1");
    const Prediction prediction = predicted(*state, system, NULL, table, 1);
    assert_close(prediction.trajectories[0].states[5], 2, 1e-6);
    assert_false(isfinite(prediction.rmse[0].value));
}

static void stop_after_five_steps(void *context, const Progress *progress) {
    if (progress->iteration == 5)
        ((Monitor *)context)->deadline = 1e-9;
}

static void a_deadline_keeps_the_best_model_and_cancelling_none(void **state) {
    const System *system = support_system(*state, TANK);
    const TrainRequest request =
        small_network(system, measured_table(*state, system, (Experiment){2, 50, 0.2, 0, {0}, 14}));
    Monitor monitor = {.report = stop_after_five_steps, .context = &monitor};
    TrainResult training;
    Error error;
    assert_true(train(*state, &request, &monitor, &training, &error));
    assert_string_equal(training.status, "time_limit");
    assert_in_range(training.iterations, 5, 6);

    const atomic_bool cancelled = true;
    assert_false(train(*state, &request, &(Monitor){.cancelled = &cancelled}, &training, &error));
    assert_int_equal(error.kind, ERROR_STOPPED);
}

static void expect_refusal(Arena *arena, TrainRequest request, const char *path, const char *words) {
    TrainResult training;
    Error error;
    assert_false(train(arena, &request, NULL, &training, &error));
    assert_contains(error.message, words);
    assert_string_equal(error.path, path);
}

static void hopeless_requests_are_refused(void **state) {
    const System *system = support_system(*state, "state x; parameter rate=1; rate x: rate*log(x)");
    const Table *table = written_table(*state, "t,x;0,-1;1,-2;2,-3");
    expect_refusal(*state, FITTING(system, table, FREE("rate", 1)), "/model", "log");
    expect_refusal(*state, FITTING(system, table, FREE("rte", 1)), "/model/fit/rte", "did you mean 'rate'");
    expect_refusal(*state, FITTING(system, table, (FittedParameter){"rate", 5, .min = 0, .max = 1}),
                   "/model/fit/rate/guess", "outside");
    expect_refusal(*state, FITTING(system, written_table(*state, "t,x;0,1;1,"), FREE("rate", 1)), "/dataset",
                   "no motion");
    expect_refusal(*state, FITTING(system, written_table(*state, "t,q;0,1;1,2"), FREE("rate", 1)), "/dataset",
                   "no column measures");
    TrainRequest request = small_network(system, table);
    request.hidden = (int[]){100, 100};
    request.hidden_count = 2;
    request.optimizer = OPTIMIZER_LEVENBERG_MARQUARDT;
    expect_refusal(*state, request, "/optimizer", "at most 5000");
    request.start_from = &(Model){.kind = MODEL_PARAMETRIC};
    expect_refusal(*state, request, "/start_from", "neural");
}

static void an_exact_start_just_outside_its_bounds_does_not_bend_the_fit(void **state) {
    const Table *table =
        measured_table(*state, support_system(*state, SPRING), (Experiment){2, 60, 0.1, 0, {0}, 1});
    const System *bounded =
        support_system(*state, "state x max=0.95; state v; control u; parameter k=2; parameter c=0.3;"
                               "rate x: v; rate v: u - k*sin(x) - c*v");
    const TrainResult training = trained(*state, FITTING(bounded, table, FREE("k", 3), FREE("c", 0.1)));
    assert_close(training.model.parameters[0].value, 2, 1e-4);
    assert_close(training.model.parameters[1].value, 0.3, 1e-4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(coarse_uneven_samples_do_not_bias_the_fit),
        ARENA_TEST(hidden_states_are_seen_through_an_output_with_gaps),
        ARENA_TEST(badly_scaled_guesses_that_blow_up_are_recovered_from),
        ARENA_TEST(a_stiff_system_gets_the_substeps_that_it_needs),
        ARENA_TEST(chaos_is_fitted_on_windows_as_long_as_it_can_be_predicted),
        ARENA_TEST(noise_outside_the_equations_domain_is_tolerated),
        ARENA_TEST(a_discrete_system_is_fitted_by_its_steps),
        ARENA_TEST(standard_errors_match_the_scatter_of_repeated_fits),
        ARENA_TEST(confounded_parameters_are_named_and_bounds_hold),
        ARENA_TEST(an_exact_start_just_outside_its_bounds_does_not_bend_the_fit),
        ARENA_TEST(a_network_predicts_runs_that_it_never_saw),
        ARENA_TEST(networks_cope_with_noise_hidden_states_and_partial_equations),
        ARENA_TEST(prediction_uses_only_the_warm_up),
        ARENA_TEST(a_model_that_diverges_is_predicted_until_then),
        ARENA_TEST(a_deadline_keeps_the_best_model_and_cancelling_none),
        ARENA_TEST(hopeless_requests_are_refused),
    };
    return RUN_TESTS(tests);
}
