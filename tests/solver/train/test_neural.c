/* What keeps a network's fit honest, and the optimizers that can make it. */
#include "data/reading.h"
#include "fit/noise.h"
#include "fit/start_test.h"
#include "learning.h"
#include "train/initial_network.h"
#include "train/validation.h"

static Records records_of(Arena *arena, const System *system, Experiment experiment) {
    const DataSource data = source_of(measured_table(arena, system, experiment));
    Records records;
    assert_true(records_read(arena, system, NULL, &data, &records, &(Error){0}));
    return records;
}

static void held_back_data_is_whole_trajectories_or_blocks(void **state) {
    const System *system = support_system(*state, TANK);
    Records records = records_of(*state, system, (Experiment){5, 40, 0.02, 0, {0}, 1});
    DataSplit split = validation_split(*state, &records, 0.2);
    assert_int_equal(split.held.records.run_count, 1);
    assert_int_equal(split.training.records.run_count, 4);
    assert_int_equal(split.held.records.rows + split.training.records.rows, records.rows);

    records = records_of(*state, system, (Experiment){1, 200, 0.02, 0, {0}, 1});
    split = validation_split(*state, &records, 0.2);
    assert_int_equal(split.held.records.rows, 40);
    assert_close(split.held.records.measured[3], records.measured[split.held.origins[3]], 0);
    assert_int_equal(validation_split(*state, &records, 0.1).held.records.rows, 0);
}

static void noise_is_told_from_a_wrong_model(void **state) {
    const System *plant = support_system(*state, TANK);
    const System *wrong = support_system(*state, "state h; control u; rate h: 1 + u/2 - h^1.45");
    for (int noisy = 0; noisy < 2; noisy++) {
        Records records = records_of(*state, plant, (Experiment){3, 100, 0.1, 0, {noisy * 0.003}, 2});
        records.system = wrong;
        const Flow *flow = flow_create(*state, &records, NULL, (Learned){0});
        const Estimate estimate = estimate_create(*state, flow, NULL);
        assert_int_equal(noise_test(*state, flow, &estimate, NULL), noisy ? NOISE_CERTAIN : NOISE_NONE);
    }
}

static void a_common_start_is_believed_only_if_noise_explains_the_scatter(void **state) {
    const System *system = support_system(*state, TANK);
    const Records records = records_of(*state, system, (Experiment){8, 10, 0.02, 0, {0.05}, 3});
    bool known[8];
    double evidence[9];
    start_test_network(&records, (double[]){0.05 / records.channels[0].spread}, evidence, known);
    assert_null(memchr(known, false, sizeof known));
    start_test_network(&records, (double[]){0.01 / records.channels[0].spread}, evidence, known);
    assert_null(memchr(known, true, sizeof known));
}

static void continuing_on_other_data_rescales_a_network_exactly(void **state) {
    const System *system = support_system(*state, SPRING);
    const Records records = records_of(*state, system, (Experiment){2, 20, 0.1, 0, {0}, 4});
    Random random = {5};
    Model *earlier = support_network(*state, system, 5, ACTIVATION_TANH, &random);
    earlier->network.asinh_scale = (double[]){NAN, 0.7};
    const TrainRequest request = {.system = system, .kind = MODEL_NEURAL, .start_from = earlier};
    const Model later = {.kind = MODEL_NEURAL, .network = initial_network(*state, &request, &records, 0)};
    assert_close(later.network.input_scale[0], records.channels[0].spread, 1e-12);

    const double *errors[2];
    for (int i = 0; i < 2; i++) {
        const Flow *flow = flow_create(*state, &records, i ? &later : earlier, (Learned){0});
        const Estimate estimate = estimate_create(*state, flow, NULL);
        errors[i] = estimate_run(*state, flow, &estimate, windows_cut(*state, &records, 4),
                                 integration_by_rk4(1), NULL)
                        .rollout->errors;
    }
    for (int i = 0; i < records.rows * records.channel_count; i++)
        assert_close(errors[1][i], errors[0][i], 1e-10);
}

static void every_optimizer_learns(void **state) {
    const System *system = support_system(*state, TANK);
    TrainRequest request =
        small_network(system, measured_table(*state, system, (Experiment){5, 40, 0.2, 0.2, {0}, 6}));
    request.minibatch = (MinibatchOptions){.updates = 300, .batch_size = 8, .window = 4};
    for (request.optimizer = OPTIMIZER_ADAM; request.optimizer < OPTIMIZER_COUNT; request.optimizer++) {
        const TrainResult training = trained(*state, request);
        const LossCurve *curve = training.curve;
        assert_int_equal(training.iterations, 300);
        assert_true(curve->points[curve->count - 1].training < curve->points[0].training / 10);
        assert_true(training.held_back_rows > 0 && curve->points[1].validation < curve->points[0].validation);
    }
}

static void a_large_network_gets_adam(void **state) {
    const System *system = support_system(*state, TANK);
    TrainRequest request =
        small_network(system, measured_table(*state, system, (Experiment){1, 20, 0.2, 0, {0}, 7}));
    request.hidden = (int[]){100, 100};
    request.hidden_count = 2;
    TrainResult training;
    assert_true(train(*state, &request, &(Monitor){.deadline = 1e-9}, &training, &(Error){0}));
    assert_int_equal(training.optimizer, OPTIMIZER_ADAM);
    assert_string_equal(training.status, "time_limit");
}

static void rows_far_outside_the_bounds_can_be_left_out(void **state) {
    const System *system = support_system(*state, "state x min=0 max=4");
    TrainRequest request = small_network(system, written_table(*state, "t,x;0,1;1,2;2,4.9;3,9;4,3;5,2"));
    TrainResult training = trained(*state, request);
    assert_int_equal(training.rows, 6);
    assert_close(training.model.network.data_max[0], 9, 0);
    request.focus = FOCUS_BOUNDS;
    training = trained(*state, request);
    assert_int_equal(training.rows, 5);
    assert_close(training.model.network.data_max[0], 4.9, 0);
}

/* The first rows fall at a rate of 1, and the later ones at 3. */
static void discounting_favours_the_early_rows(void **state) {
    const System *system = support_system(*state, "state x; parameter r=2; rate x: -r");
    const Table *table = written_table(*state, "t,x;0,0;1,-1;2,-2;3,-3;4,-6;5,-9;6,-12");
    TrainRequest request = FITTING(system, table, FREE("r", 2));
    assert_close(trained(*state, request).model.parameters[0].value, 2, 1e-3);
    request.discount = (Discount){true, .a = -3};
    assert_close(trained(*state, request).model.parameters[0].value, 1, 1e-2);
}

static void a_full_loss_curve_is_thinned(void **state) {
    LossCurve *curve = NEW(*state, LossCurve, 1);
    for (int i = 0; i <= CURVE_POINTS; i++)
        curve_add(curve, (LossPoint){.iteration = i});
    assert_int_equal(curve->count, CURVE_POINTS / 2 + 1);
    assert_int_equal(curve->points[3].iteration, 6);
    assert_int_equal(curve->points[curve->count - 1].iteration, CURVE_POINTS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(held_back_data_is_whole_trajectories_or_blocks),
        ARENA_TEST(noise_is_told_from_a_wrong_model),
        ARENA_TEST(a_common_start_is_believed_only_if_noise_explains_the_scatter),
        ARENA_TEST(continuing_on_other_data_rescales_a_network_exactly),
        ARENA_TEST(every_optimizer_learns),
        ARENA_TEST(a_large_network_gets_adam),
        ARENA_TEST(rows_far_outside_the_bounds_can_be_left_out),
        ARENA_TEST(discounting_favours_the_early_rows),
        ARENA_TEST(a_full_loss_curve_is_thinned),
    };
    return RUN_TESTS(tests);
}
