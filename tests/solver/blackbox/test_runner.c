/* The black box's own runs, against finite differences and against the general ones. */
#include "blackbox/folds.h"
#include "blackbox/form.h"
#include "blackbox/runner.h"
#include "compile/compile.h"
#include "data/reading.h"
#include "fit/estimate.h"
#include "learning.h"
#include "network/network_weights.h"
#include "train/backprop.h"
#include "train/black_box.h"

enum { STATES = 2, SUBSTEPS = 2 };
static const double ZEROS[4] = {0}, ONES[4] = {1, 1, 1, 1}, START[STATES] = {0.3, -0.2};

static const struct {
    Activation activation;
    int depth, widths[2];
    bool discrete;
} SHAPES[] = {{ACTIVATION_TANH, 1, {11}, false},
              {ACTIVATION_SIGMOID, 2, {3, 9}, false},
              {ACTIVATION_TANH, 2, {8, 5}, true},
              {ACTIVATION_NONE, 0, {0}, false}};

/* The state x and a learned output y are measured, with gaps, at uneven times; and the control ramps. */
typedef struct {
    Records records;
    StepLog log;
    Model model;
    CandidateNetwork candidate;
} RunnerCase;

static CandidateNetwork random_candidate(Arena *arena, const StepLog *log, int index) {
    static const int SENSED[] = {0, STATES};
    static const double RATES[] = {0.7, 0.4};
    PackedShape shape = {STATES, 1, 1, SENSED, RATES, log->discrete, .activation = SHAPES[index].activation};
    packed_lay_out(&shape, SHAPES[index].widths, SHAPES[index].depth);
    const CandidateNetwork candidate = {shape,
                                        NEW(arena, double, shape.weights),
                                        NEW(arena, double, shape.weights),
                                        NEW(arena, double, shape.weights),
                                        NEW(arena, double, (STATES * log->rows)),
                                        NEW(arena, double, (2 * log->rows)),
                                        .substeps = SUBSTEPS};
    Random random = {(uint64_t)index};
    for (int i = 0; i < shape.weights; i++)
        candidate.weights[i] = 0.5 * random_normal(&random);
    for (const PackedLayer *layer = shape.layers; layer < shape.layers + shape.depth; layer++)
        for (int i = 0; i < (layer->inputs + 1) * layer->padded; i++)
            candidate.weights[layer->weight_at + i] *= i % layer->padded < layer->units;
    row_copy(candidate.path, START, STATES);
    return candidate;
}

static RunnerCase *create_case(Arena *arena, int index) {
    SystemSpec spec = support_spec(arena, "state x; state v; control u; output y: x");
    spec.outputs[0].text = NULL;
    spec.discrete = SHAPES[index].discrete;
    const System *system = system_compile(arena, COPY(arena, SystemSpec, &spec, 1), &(Error){0});
    DataSource data = source_of(
        written_table(arena, "t,u,x,y;0,1,0.2,0.1;1,-0.5,,0.4;3,0.2,0.6,;4,0.8,,;5,-1,-0.3,0.9;6,0,0.1,0.2"));
    data.holds = &(LogHolds){.others = spec.discrete ? HOLD_ZERO : HOLD_LINEAR};
    RunnerCase *made = NEW(arena, RunnerCase, 1);
    assert_true(records_read(arena, system, NULL, &data, &made->records, &(Error){0}));
    made->log = step_log_create(arena, &made->records, (LogScaling){1, (int[]){0}, ZEROS, ONES, ZEROS, ONES});
    made->candidate = random_candidate(arena, &made->log, index);

    Network *network = &made->model.network;
    made->model = (Model){.kind = MODEL_NEURAL, .network = black_box_shape(arena, system, 0)};
    network->input_offset = COPY(arena, double, ZEROS, 3);
    network->output_offset = COPY(arena, double, ZEROS, 3);
    network->input_scale = COPY(arena, double, ONES, 3);
    network->output_scale = COPY(arena, double, ONES, 3);
    const int places[] = {0, 1, 2};
    packed_export(arena, &made->candidate.shape, made->candidate.weights, places, places, network);
    system = black_box_system(arena, system, network, &(Error){0});
    assert_true(records_read(arena, system, &made->model, &data, &made->records, &(Error){0}));
    return made;
}

static double own_cost(Arena *arena, RunnerCase *made) {
    assert_true(window_run(arena, &made->log, step_log_whole(&made->log), NULL, &made->candidate));
    double squares = 0;
    for (int at = 0; at < 2 * made->log.rows; at++)
        squares += square(given_or(made->candidate.outputs[at] - made->log.measured[at], 0));
    return squares / 2;
}

static bool linearize_whole(void *context, NormalPart *part, int first, int end, int slot) {
    (void)first, (void)end, (void)slot;
    Runner *runner = context;
    return SIMD_SELECT(runner_kernels)->linearize(runner, runner->log->runs[0], START, ONES, part);
}

static void derivatives_match_finite_differences(void **state) {
    for (int index = 0; index < COUNT_OF(SHAPES); index++) {
        RunnerCase *made = create_case(*state, index);
        const CandidateNetwork *candidate = &made->candidate;
        const int weights = candidate->shape.weights, residuals = 8;
        Runner runner = runner_create(*state, &candidate->shape, &made->log, SUBSTEPS, true, NULL);
        runner_set_weights(&runner, candidate->weights);
        NormalEquations *normal = normal_create(
            *state, (BlockStructure){weights, 1, STATES, residuals, .block_ends = &residuals}, 0);
        normal_clear(normal, false);
        assert_true(normal_fill_parts(normal, 1, linearize_whole, &runner));
        normal_finish(normal);
        const PackedLayer *layers = candidate->shape.layers;
        for (int i = 0; i < weights + STATES; i++) {
            const PackedLayer *layer = &layers[candidate->shape.depth > 1 && i >= layers[1].weight_at];
            if (i < candidate->shape.readout_at && (i - layer->weight_at) % layer->padded >= layer->units)
                continue; /* an idle unit */
            double *unknown = i < weights ? &candidate->weights[i] : &candidate->path[i - weights];
            const double value = *unknown;
            *unknown = value + 1e-6;
            const double above = own_cost(*state, made);
            *unknown = value - 1e-6;
            assert_close(normal_gradient(normal)[i], (above - own_cost(*state, made)) / 2e-6, 1e-5);
            *unknown = value;
        }
    }
}

static EstimateRun run_generally(Arena *arena, RunnerCase *made, Estimate *estimate) {
    const Flow *flow = flow_create(arena, &made->records, &made->model, (Learned){.weights = true});
    double *weights = RESERVE(arena, double, flow->parameters);
    network_get_weights(&made->model.network, weights);
    *estimate = estimate_create(arena, flow, weights);
    row_copy(estimate->path, START, STATES);
    return estimate_run(arena, flow, estimate, windows_whole(&made->records), integration_by_rk4(SUBSTEPS),
                        NULL);
}

static void the_exported_network_runs_alike(void **state) {
    for (int index = 0; index < COUNT_OF(SHAPES); index++) {
        RunnerCase *made = create_case(*state, index);
        Estimate estimate;
        const Rollout *rollout = run_generally(*state, made, &estimate).rollout;
        double squares = 0;
        for (int i = 0; i < rollout->structure.residuals; i++)
            squares += square(rollout->errors[i] * made->records.channels[rollout->channels[i]].spread);
        assert_close(own_cost(*state, made), squares / 2, 1e-8);
    }
}

static double general_cost(EstimateRun run) {
    const Rollout *rollout = run.rollout;
    assert_true(rollout_run(rollout, run.unknowns, run.unknowns + rollout->structure.shared));
    double squares = 0;
    for (int i = 0; i < rollout->structure.residuals; i++)
        squares += square(rollout->errors[i]);
    return squares / 2;
}

static void the_general_trainers_differentiate_learned_outputs(void **state) {
    RunnerCase *made = create_case(*state, 0);
    Estimate estimate;
    const EstimateRun run = run_generally(*state, made, &estimate);
    const BlockStructure structure = run.rollout->structure;
    double *weights = RESERVE(*state, double, structure.residuals);
    row_fill(weights, structure.residuals, 1);
    NormalEquations *normal = normal_create(*state, structure, 0);
    normal_clear(normal, false);
    assert_true(rollout_linearize(run.rollout, weights, normal));
    normal_finish(normal);
    double *summed = NEW(*state, double, structure.shared);
    Backprop *backprop = backprop_create(*state, &made->records, &made->model, INTEGRATOR_RK4,
                                         rollout_grid(run.rollout), 1, NULL);
    backprop_run(
        backprop,
        (Minibatch){.lanes = (int[]){0}, .count = 1, .path = estimate.path, .weights = ONES, .discount = 1},
        summed);
    for (int i = 0; i < structure.shared; i++) {
        run.unknowns[i] += 1e-6;
        const double above = general_cost(run);
        run.unknowns[i] -= 2e-6;
        const double slope = (above - general_cost(run)) / 2e-6;
        run.unknowns[i] += 1e-6;
        assert_close(normal_gradient(normal)[i], slope, 1e-5);
        assert_close(summed[i] * structure.residuals / 2, slope, 1e-3);
    }
}

static void standardizing_the_states_keeps_the_outputs(void **state) {
    for (int index = 0; index < COUNT_OF(SHAPES); index++) {
        RunnerCase *made = create_case(*state, index);
        const double before = own_cost(*state, made);
        candidate_standardize(&made->log, &made->candidate);
        assert_close(own_cost(*state, made), before, 1e-9);
        const Moments hidden = moments_of(made->candidate.path + 1, made->log.rows, STATES);
        assert_close(hidden.mean, 0, 1e-9);
        assert_close(moments_spread(hidden), 1, 1e-9);
    }
}

static void stability_is_that_of_the_linear_part(void **state) {
    static const struct {
        double diagonal;
        int shape;
        bool stable;
    } CASES[] = {{-4, 0, true}, {0, 0, true}, {0.1, 0, false}, {-1, 2, true}, {-4, 2, false}};
    for (int k = 0; k < COUNT_OF(CASES); k++) {
        const RunnerCase *made = create_case(*state, CASES[k].shape);
        for (int i = 0; i < STATES; i++)
            for (int j = 0; j < STATES; j++)
                made->candidate.weights[packed_linear(&made->candidate.shape, i) + j] =
                    CASES[k].diagonal * (i == j);
        assert_int_equal(candidate_is_stable(*state, &made->log, &made->candidate), CASES[k].stable);
    }
}

static void folds_score_only_what_they_hold_back(void **state) {
    enum { ROWS = 3000 };
    Span runs[] = {{0, 2000}, {2000, 2030}, {2030, ROWS}};
    const StepLog log = {.rows = ROWS,
                         .outputs = 1,
                         .runs = runs,
                         .run_count = COUNT_OF(runs),
                         .measured = NEW(*state, double, ROWS),
                         .sparsity = 1};
    int scored[ROWS] = {0};
    for (int index = 0; index < 5; index++) {
        const Fold fold = fold_create(*state, &log, 0.2, index);
        bool trained[ROWS] = {0};
        for (const Span *span = fold.training.items; span < fold.training.items + fold.training.count; span++)
            memset(trained + span->first, true, (size_t)(span->end - span->first));
        assert_int_equal(windows_rows(fold.training), 2400);
        for (int i = 0; i < fold.scored.count; i++) {
            assert_int_equal(fold.warmups.items[i].end, fold.scored.items[i].first);
            for (int row = fold.scored.items[i].first; row < fold.scored.items[i].end; row++)
                assert_true(!trained[row] && scored[row]++ == 0);
        }
    }
    assert_int_equal(fold_create(*state, &log, 0, 0).scored.count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(derivatives_match_finite_differences),
        ARENA_TEST(the_exported_network_runs_alike),
        ARENA_TEST(the_general_trainers_differentiate_learned_outputs),
        ARENA_TEST(standardizing_the_states_keeps_the_outputs),
        ARENA_TEST(stability_is_that_of_the_linear_part),
        ARENA_TEST(folds_score_only_what_they_hold_back),
    };
    return RUN_ON_EVERY_SIMD_LEVEL(tests);
}
