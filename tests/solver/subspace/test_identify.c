#include "base/dense_matrix.h"
#include "base/footprint.h"
#include "subspace/identify.h"
#include "subspace/modal_run.h"
#include "support.h"

enum { MOST = 4, SUBSTEPS = 8 };

/* A resonance, and then lags, each three times as fast as the last. Time is in rows. */
typedef struct {
    int order, inputs, outputs;
    bool feedthrough, discrete, ramps;
    bool uneven; /* it keeps only some of the rows, but all at which an input changes */
    int dead_times[MOST];
    int runs, rows;
    double noise, drift, missing;
    uint64_t seed;
} Plant;

static StateSpace draw_plant(Arena *arena, Plant plant, Random *random) {
    const int n = plant.order, m = plant.inputs, p = plant.outputs;
    const StateSpace model = {n,
                              m,
                              p,
                              NEW(arena, double, (n * n)),
                              NEW(arena, double, (n * m)),
                              NEW(arena, double, (p * n)),
                              NEW(arena, double, (p * m)),
                              .drift = NEW(arena, double, n)};
    double rate = random_uniform(random, 0.05, 0.1);
    for (int i = 0; i < n; i++) {
        rate *= i < 2 ? 1 : 3;
        model.a[i * n + i] = -rate * (n > 1 && i < 2 ? 0.3 : 1);
        if (n > 1 && i < 2)
            model.a[i * n + 1 - i] = i ? -rate : rate;
        for (int j = 0; j < m; j++)
            model.b[i * m + j] = rate * random_uniform(random, 0.5, 1.5) * (random_index(random, 2) ? 1 : -1);
        for (int j = 0; j < p; j++)
            model.c[j * n + i] = random_uniform(random, 0.5, 1.5) * (random_index(random, 2) ? 1 : -1);
    }
    row_fill(model.d, p * m, plant.feedthrough ? 0.5 : 0);
    return model;
}

static void affine(const double *a, const double *b, int rows, const StateSpace *model, const double *x,
                   const double *u, double *y) {
    for (int i = 0; i < rows; i++) {
        y[i] = 0;
        for (int j = 0; j < model->order; j++)
            y[i] += a[i * model->order + j] * x[j];
        for (int j = 0; j < model->inputs; j++)
            y[i] += b[i * model->inputs + j] * u[j];
    }
}

/* One row on, by plain RK4, as the inputs go from `u` to `later`. */
static void advance(const StateSpace *model, const double *u, const double *later, double *x) {
    static const double AT[] = {0, 0.5, 0.5, 1}, WEIGHT[] = {1. / 6, 1. / 3, 1. / 3, 1. / 6};
    for (int step = 0; step < SUBSTEPS; step++) {
        double rates[MOST] = {0}, stage[MOST] = {0}, input[MOST] = {0}, sum[MOST] = {0};
        for (int s = 0; s < 4; s++) {
            for (int i = 0; i < model->order; i++)
                stage[i] = x[i] + AT[s] * rates[i] / SUBSTEPS;
            for (int j = 0; j < model->inputs; j++)
                input[j] = u[j] + (later[j] - u[j]) * (step + AT[s]) / SUBSTEPS;
            affine(model->a, model->b, model->order, model, stage, input, rates);
            for (int i = 0; i < model->order; i++)
                sum[i] += WEIGHT[s] * (rates[i] += model->drift[i]) / SUBSTEPS;
        }
        for (int i = 0; i < model->order; i++)
            x[i] += sum[i];
    }
}

static void add_run(Arena *arena, Plant plant, const StateSpace *truth, Random *random, Records *records) {
    const int m = plant.inputs, p = plant.outputs;
    double *u = NEW(arena, double, ((plant.rows + 1) * m)), x[MOST] = {0}, walk[MOST] = {0};
    for (int k = 0; k < (plant.rows + 1) * m; k++)
        u[k] = k / m % 6 == 0 ? random_normal(random) : u[k - m];
    for (int i = 0; i < plant.order; i++)
        x[i] = random_normal(random);
    Span *run = &records->runs[records->run_count++];
    run->first = records->rows;
    for (int k = 0; k < plant.rows; k++) {
        double now[MOST] = {0}, later[MOST] = {0}, y[MOST] = {0};
        for (int j = 0; j < m; j++) {
            now[j] = u[max_int(k - plant.dead_times[j], 0) * m + j];
            later[j] = plant.ramps ? u[max_int(k + 1 - plant.dead_times[j], 0) * m + j] : now[j];
            records->forcing[records->rows * m + j] = 100 + u[k * m + j];
        }
        affine(truth->c, truth->d, p, truth, x, now, y);
        for (int i = 0; i < p; i++) {
            walk[i] += plant.drift * random_normal(random);
            records->measured[records->rows * p + i] =
                random_uniform(random, 0, 1) < plant.missing
                    ? NAN
                    : 1e4 + y[i] + walk[i] + plant.noise * random_normal(random);
        }
        records->time[records->rows] = 50 + k;
        records->rows += !plant.uneven || k % 6 == 0 || random_index(random, 4) > 0;
        advance(truth, now, later, x);
    }
    run->end = records->rows;
}

static Records log_plant(Arena *arena, Plant plant, StateSpace *truth) {
    static const Hold RAMPS[MOST] = {HOLD_LINEAR, HOLD_LINEAR, HOLD_LINEAR, HOLD_LINEAR};
    Random random = {plant.seed};
    *truth = draw_plant(arena, plant, &random);
    const int runs = max_int(plant.runs, 1), rows = runs * plant.rows;
    Records records = {.system = support_system(arena, plant.discrete ? "discrete; state x; rate x: x"
                                                                      : "state x; rate x: x"),
                       .runs = NEW(arena, Span, runs),
                       .time = NEW(arena, double, rows),
                       .forcing_count = plant.inputs,
                       .forcing = NEW(arena, double, (rows * plant.inputs)),
                       .holds = plant.ramps ? RAMPS : NULL,
                       .channels = NEW(arena, Channel, plant.outputs),
                       .channel_count = plant.outputs,
                       .measured = NEW(arena, double, (rows * plant.outputs))};
    for (int run = 0; run < runs; run++)
        add_run(arena, plant, truth, &random, &records);
    return records;
}

static StateSpace identified(Arena *arena, const Records *records, LinearOptions options) {
    LinearModels models;
    assert_true(linear_identify(arena, records, options, NULL, &models));
    return models.best;
}

static double complex *poles_of(Arena *arena, const StateSpace *model) {
    const int n = model->order;
    double complex *poles = NEW(arena, double complex, n);
    assert_true(
        matrix_eigen(arena, (DenseMatrix){n, n, model->a}, poles, NEW(arena, double complex, (n * n))));
    for (int i = 0; model->discrete && i < n; i++)
        poles[i] = clog(poles[i]);
    return poles;
}

static void assert_same_poles(Arena *arena, const StateSpace *found, const StateSpace *truth, double share) {
    assert_int_equal(found->order, truth->order);
    const double complex *own = poles_of(arena, found), *wanted = poles_of(arena, truth);
    for (int i = 0; i < truth->order; i++) {
        double nearest = INFINITY;
        for (int j = 0; j < truth->order; j++)
            nearest = lesser(nearest, cabs(own[j] - wanted[i]));
        assert_close(nearest / cabs(wanted[i]), 0, share);
    }
}

static void random_plants_are_recovered(void **state) {
    static const Plant PLANTS[] = {
        {1, 1, 1, .rows = 30},
        {1, 1, 1, .rows = 300, .dead_times = {37}},
        {2, 1, 1, .rows = 300, .feedthrough = true},
        {3, 1, 1, .rows = 300, .dead_times = {5}},
        {4, 1, 1, .rows = 400},
        {2, 2, 2, .rows = 200, .dead_times = {0, 9}},
        {2, 1, 1, .rows = 300, .dead_times = {4}, .uneven = true},
        {2, 1, 2, .rows = 200, .missing = 0.6},
        {2, 1, 1, .rows = 200, .dead_times = {3}, .ramps = true},
        {3, 1, 1, .rows = 300, .dead_times = {6}, .discrete = true},
        {2, 1, 2, .rows = 12, .runs = 20},
        {2, 0, 1, .rows = 100},
        {1, 1, 1, .rows = 15000, .dead_times = {2}},
    };
    for (size_t k = 0; k < COUNT_OF(PLANTS); k++) {
        Plant plant = PLANTS[k];
        plant.noise = 0.002;
        plant.seed = k;
        StateSpace truth;
        const Records records = log_plant(*state, plant, &truth);
        const StateSpace found = identified(*state, &records, (LinearOptions){0});
        assert_same_poles(*state, &found, &truth, 0.03);
        assert_true(found.converged && found.feedthrough == plant.feedthrough);
        for (int j = 0; j < plant.inputs; j++)
            assert_close(found.dead_times[j], plant.dead_times[j], 1e-9);
        assert_close(found.rmse[0] / plant.noise, 1, 0.35);
        assert_close(found.measurement_noise[0] / plant.noise, 1, 0.35);
    }
}

/* Runs the matrices by plain RK4 from the path's start, and compares that with the path and the errors. */
static void assert_consistent(const Records *records, const StateSpace *model) {
    double x[MOST] = {0}, squares = 0;
    row_copy(x, model->path, (size_t)model->order);
    for (int row = 0; row < records->rows; row++) {
        double u[MOST] = {0}, y[MOST] = {0};
        for (int j = 0; j < model->inputs; j++)
            u[j] = (records_forcing(records, max_int(row - (int)model->dead_times[j], 0))[j] -
                    model->input_offset[j]) /
                   model->input_scale[j];
        for (int i = 0; i < model->order; i++)
            assert_close(model->path[row * model->order + i], x[i], 1e-4);
        affine(model->c, model->d, model->outputs, model, x, u, y);
        squares += square(model->output_offset[0] + model->output_scale[0] * y[0] -
                          records_measured(records, row)[0]);
        advance(model, u, u, x);
    }
    assert_close(sqrt(squares / records->rows) / model->rmse[0], 1, 1e-3);
}

static void the_states_are_white_and_can_be_the_outputs(void **state) {
    StateSpace truth;
    const Records records =
        log_plant(*state, (Plant){3, 1, 2, .rows = 200, .dead_times = {2}, .noise = 0.01}, &truth);
    StateSpace model = identified(*state, &records, (LinearOptions){.order = 3, .no_feedthrough = true});
    assert_consistent(&records, &model);
    const DenseMatrix gram = matrix_gram(*state, (DenseMatrix){records.rows, 3, model.path});
    for (int i = 0; i < 9; i++)
        assert_close(gram.at[i] / records.rows, i % 4 == 0, 1e-6);
    assert_true(state_space_measure_states(*state, &model, records.rows, (int[]){2, 0}));
    assert_consistent(&records, &model);
    for (int i = 0; i < 6; i++)
        assert_close(model.c[i], i == 2 || i == 3, 1e-9);
}

static void a_drift_is_not_taken_for_modes(void **state) {
    int right = 0;
    for (uint64_t seed = 0; seed < 6; seed++) {
        StateSpace truth;
        const Records records = log_plant(
            *state, (Plant){2, 1, 1, .rows = 400, .noise = 0.02, .drift = 0.005, .seed = seed}, &truth);
        const StateSpace found = identified(*state, &records, (LinearOptions){0});
        right += found.order == 2;
        assert_true(found.process_noise[0] > 1e-3 && found.measurement_noise[0] < 0.03);
    }
    assert_true(right >= 4);
}

static void integrators_are_fitted_and_growth_is_not(void **state) {
    StateSpace truth;
    const Records records = log_plant(*state, (Plant){1, 1, 1, .rows = 200}, &truth);
    for (int row = 0; row < records.rows; row++)
        records.measured[row] = row ? records.measured[row - 1] + records.forcing[row - 1] - 99.5 : 0;
    const StateSpace integrator = identified(*state, &records, (LinearOptions){0});
    assert_true(integrator.rmse[0] < 1e-3 * integrator.output_scale[0]);
    for (int row = 0; row < records.rows; row++)
        records.measured[row] = exp(row / 20.0);
    const StateSpace growth = identified(*state, &records, (LinearOptions){0});
    for (int i = 0; i < growth.order; i++)
        assert_true(creal(poles_of(*state, &growth)[i]) < 1e-9);
}

static void the_baseline_is_near_the_best_or_absent(void **state) {
    StateSpace truth;
    Records records = log_plant(*state, (Plant){2, 1, 1, .rows = 3000, .noise = 0.05}, &truth);
    assert_close(linear_baseline(*state, &records, 0, NULL)[0] / 0.05, 1, 0.1);
    assert_null(linear_baseline(*state, &records, 0, &OUT_OF_TIME));
    records.rows = records.runs[0].end = 6;
    assert_null(linear_baseline(*state, &records, 0, NULL));
    assert_false(linear_is_possible(*state, &records, 1));
}

static void derivatives_match_differences(void **state) {
    Arena *arena = *state;
    for (int discrete = 0; discrete < 2; discrete++) {
        StateSpace truth;
        const Plant plant = {3,
                             2,
                             2,
                             .discrete = discrete,
                             .ramps = !discrete,
                             .runs = 2,
                             .rows = 30,
                             .missing = 0.2,
                             .uneven = true};
        const Records records = log_plant(arena, plant, &truth);
        const LinearLog log = linear_log_create(arena, &records);
        const Excerpt whole = excerpt_whole(arena, &log);
        ModalModel model = modal_blank(
            arena,
            &(ModalModel){.log = &log, .stretches = 2, .dead_times = (int[]){0, 2}, .feedthrough = true}, 3);
        const Drive drive = drive_create(arena, &whole, model.dead_times);
        ModalRun *run = modal_run_create(arena, &drive, &model);
        const ModalUnknown *unknowns = modal_run_unknowns(run);
        const int count = structure_unknowns(modal_run_structure(run));
        Random random = {1};
        for (int i = 0; i < count; i++)
            *unknowns[i].value = random_uniform(&random, 0.2, 0.8);
        const OutputWeight weights[] = {{2, {0.9, 5}}, {.weight = 0.5}};
        NormalEquations *normal = normal_create(arena, modal_run_structure(run), 0);
        modal_run_linearize(run, weights, normal);
        const double *gradient = COPY(arena, double, normal_gradient(normal), count), step = 1e-6;
        for (int i = 0; i < count; i++) {
            *unknowns[i].value += step;
            const double above = modal_run_linearize(run, weights, normal);
            *unknowns[i].value -= 2 * step;
            assert_close((above - modal_run_linearize(run, weights, normal)) / (4 * step), gradient[i],
                         1e-5 * (1 + fabs(gradient[i])));
            *unknowns[i].value += step;
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(random_plants_are_recovered),
        ARENA_TEST(the_states_are_white_and_can_be_the_outputs),
        ARENA_TEST(a_drift_is_not_taken_for_modes),
        ARENA_TEST(integrators_are_fitted_and_growth_is_not),
        ARENA_TEST(the_baseline_is_near_the_best_or_absent),
        ARENA_TEST(derivatives_match_differences),
    };
    return RUN_TESTS(tests);
}
