/* The errors' derivatives against central differences. */
#include "compile/compile.h"
#include "data/reading.h"
#include "fit/fit.h"
#include "learning.h"
#include "network/network_weights.h"
#include "train/backprop.h"

#define PLANT                                                                                               \
    "state x initial=1; state v initial=0; control u; parameter a=0.7; parameter b=0.4; output y: b*x*v + " \
    "u;"
static const char CONTINUOUS[] = PLANT "rate x: v + 0.1*sin(t); rate v: u - a*sin(x) - b*v";
static const char DISCRETE[] = PLANT "discrete; rate x: 0.9*x + b*v; rate v: 0.1*u - 0.3*a*sin(x)";

/* So tight that it cuts most intervals up. */
static const Integration RADAU = {INTEGRATOR_RADAU, 1, 1e-7, 64};

/* Uneven times, gaps, a repeated time and a long interval. */
static Records awkward_log(Arena *arena, const System *system, Hold hold) {
    const bool discrete = system->spec.discrete;
    const Table *table = measured_table(
        arena, system, (Experiment){3, 40, discrete ? 1 : 0.1, discrete ? 0 : 0.9, {0.1, 0.1}, 1});
    for (int row = 3; row < table->rows; row += 7)
        column_named(table, row % 2 ? "v" : "y")->values[row] = NAN;
    double *time = column_named(table, "t")->values;
    time[20] = time[19];
    time[39] += 2;
    DataSource data = source_of(table);
    data.holds = &(LogHolds){.others = hold};
    Records records;
    assert_true(records_read(arena, system, NULL, &data, &records, &(Error){0}));
    return records;
}

static Records awkward_records(Arena *arena, const System *system) {
    return awkward_log(arena, system, HOLD_ZERO);
}

static void check_windows(Arena *arena, const Flow *flow, const double *parameters, Windows windows,
                          Integration integration) {
    const Estimate estimate = estimate_create(arena, flow, parameters);
    const EstimateRun trial = estimate_run(arena, flow, &estimate, windows, integration, NULL);
    const Rollout *rollout = trial.rollout;
    const int size = structure_unknowns(rollout->structure), count = rollout->structure.residuals;
    assert_true(trial.finite);
    Random random = {2};
    const double *weights = support_random_rows(arena, 1, count, 1, 3, &random)[0], step = 1e-6;
    NormalEquations *normal = normal_create(arena, rollout->structure, 1 << 20);
    normal_clear(normal, false);
    assert_true(rollout_linearize(rollout, weights, normal));
    normal_finish(normal);

    double *probe = support_random_rows(arena, 1, count, -1, 1, &random)[0],
           *slopes = NEW(arena, double, size);
    normal_pull_back(normal, probe, NULL, slopes);
    for (int i = 0; i < size; i++) {
        const double centre = trial.unknowns[i];
        double slope = 0;
        for (int sign = -1; sign <= 1; sign += 2) {
            trial.unknowns[i] = centre + sign * step;
            assert_true(rollout_run(rollout, trial.unknowns, trial.unknowns + flow->parameters));
            for (int k = 0; k < count; k++)
                slope += sign * probe[k] * weights[k] * rollout->errors[k] / (2 * step);
        }
        trial.unknowns[i] = centre;
        assert_close(slopes[i], slope, 1e-5);
    }
}

static void check_flow(Arena *arena, const Flow *flow, const double *parameters) {
    for (int radau = 0; radau <= !flow->records->system->spec.discrete; radau++) {
        const Integration integration = radau ? RADAU : integration_by_rk4(2);
        check_windows(arena, flow, parameters,
                      windows_thin(arena, windows_of_transitions(arena, flow->records), 110), integration);
        check_windows(arena, flow, parameters, windows_cut(arena, flow->records, 15), integration);
    }
}

/* Against the forward-mode derivatives in double precision, which are checked above. */
static void check_backprop(Arena *arena, const Flow *flow, const Model *model, const double *parameters,
                           Integration integration) {
    const Windows windows = windows_cut(arena, flow->records, 4);
    Estimate estimate = estimate_create(arena, flow, parameters);
    estimate.noise = (double[]){1, 0.5, 2};
    estimate.loss = 1;
    const Rollout *rollout = estimate_run(arena, flow, &estimate, windows, integration, NULL).rollout;
    const int count = rollout->structure.residuals;
    double *weights = NEW(arena, double, count), *gradient = NEW(arena, double, flow->parameters), loss = 0;
    fit_weights(&estimate, rollout, 0.8, weights);
    NormalEquations *normal = normal_create(arena, rollout->structure, 0);
    normal_clear(normal, false);
    assert_true(rollout_linearize(rollout, weights, normal));
    normal_finish(normal);
    for (int i = 0; i < count; i++)
        loss += square(normal_residuals(normal)[i]) / count;

    int *lanes = NEW(arena, int, windows.count);
    for (int i = 0; i < windows.count; i++)
        lanes[i] = i;
    assert_true(windows.count > 32); /* so that there is a second, partly filled tile */
    Backprop *backprop = backprop_create(arena, flow->records, model, integration.integrator,
                                         rollout_grid(rollout), windows.count, NULL);
    const Minibatch batch = {lanes, windows.count, estimate.path, (double[]){1, 2, 0.5}, 0.8};
    assert_close(backprop_run(backprop, batch, gradient), loss, 1e-5);
    for (int i = 0; i < flow->parameters; i++)
        assert_close(gradient[i], 2 * normal_gradient(normal)[i] / count, 1e-4);
}

static void reverse_mode_agrees_for_every_activation_and_width(void **state) {
    Random random = {4};
    const System *system = support_system(*state, CONTINUOUS);
    const Records records = awkward_records(*state, system);
    for (int activation = 0; activation < ACTIVATION_COUNT; activation++) {
        const Model *model =
            support_network(*state, system, 1 + 3 * activation, (Activation)activation, &random);
        row_fill(model->network.output_scale, 2, 0.2);
        double *weights = NEW(*state, double, network_weight_count(&model->network));
        network_get_weights(&model->network, weights);
        check_backprop(*state, flow_create(*state, &records, model, (Learned){.weights = true}), model,
                       weights, integration_by_rk4(2));
    }
}

static void parameters_in_a_start(void **state) {
    const SystemSpec spec = support_spec(*state, CONTINUOUS);
    spec.states[0].start = "a^2/b";
    const Records records = awkward_records(*state, system_compile(*state, &spec, &(Error){0}));
    const Learned learned = {(int[]){1, 0}, 2,
                             .known_starts = (bool[]){true, false, true, true, false, false}};
    const Flow *flow = flow_create(*state, &records, NULL, learned);
    assert_close(*estimate_create(*state, flow, (double[]){0.3, 0.6}).path, 1.2, 1e-12);
    check_flow(*state, flow, (double[]){0.3, 0.6});
}

static void parameters_and_starts(void **state) {
    for (int discrete = 0; discrete < 2; discrete++) {
        const Records records =
            awkward_records(*state, support_system(*state, discrete ? DISCRETE : CONTINUOUS));
        check_flow(
            *state,
            flow_create(*state, &records, NULL, (Learned){.settings = (int[]){1, 0}, .setting_count = 2}),
            (double[]){0.3, 0.9});
    }
}

/* A dead time then acts through the ramp's slope, and at the repeated time through a jump. */
static void ramps(void **state) {
    const System *system = support_system(
        *state, PLANT "rate x: v + x*delay(u, 0.3*a*b); rate v: u*x + delay(u, a)^2 - b*v + delay(u, 0.13)");
    const Records records = awkward_log(*state, system, HOLD_LINEAR);
    const Flow *flow =
        flow_create(*state, &records, NULL, (Learned){.settings = (int[]){1, 0}, .setting_count = 2});
    /* The steps move with the dead times, so their own errors must be small. */
    check_windows(*state, flow, (double[]){0.31, 0.93}, windows_cut(*state, &records, 15),
                  integration_by_rk4(8));
}

/* Every row is an edge, so each interval is cut at two moments that move. */
static void dead_times(void **state) {
    const System *system = support_system(
        *state,
        PLANT "rate x: v + x*delay(u, 0.3*a*b); rate v: delay(u, a)^2 - sin(x) - b*v + delay(u, 0.13)");
    const Records records = awkward_records(*state, system);
    const Flow *flow =
        flow_create(*state, &records, NULL, (Learned){.settings = (int[]){1, 0}, .setting_count = 2});
    assert_non_null(flow->edges);
    check_flow(*state, flow, (double[]){0.31, 0.93});
}

static void weights_and_starts(void **state) {
    Random random = {3};
    const char *swapped[] = {"v", "x"};
    double knees[] = {0.5, NAN};
    for (int variant = 0; variant < 3; variant++) {
        const System *system = support_system(*state, variant == 2 ? DISCRETE : CONTINUOUS);
        const Records records = awkward_records(*state, system);
        Model *model =
            support_network(*state, system, 3, variant ? ACTIVATION_SILU : ACTIVATION_TANH, &random);
        Network *network = &model->network;
        row_fill(network->output_scale, 2, 0.2);
        if (variant == 1) {
            network->residual = true;
            network->states = swapped;
            network->asinh_scale = knees;
            network->linear = NULL;
        }
        double *weights = NEW(*state, double, network_weight_count(network));
        network_get_weights(network, weights);
        const Flow *flow = flow_create(*state, &records, model, (Learned){.weights = true});
        check_flow(*state, flow, weights);
        check_backprop(*state, flow, model, weights, integration_by_rk4(2));
        if (!system->spec.discrete)
            check_backprop(*state, flow, model, weights, RADAU);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {ARENA_TEST(parameters_and_starts),
                                       ARENA_TEST(parameters_in_a_start),
                                       ARENA_TEST(dead_times),
                                       ARENA_TEST(ramps),
                                       ARENA_TEST(weights_and_starts),
                                       ARENA_TEST(reverse_mode_agrees_for_every_activation_and_width)};
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
