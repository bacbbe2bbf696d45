#include "blackbox/start.h"

#include "base/random.h"
#include "base/rows.h"
#include "subspace/basis.h"

/* RK4 is stable up to 2.78 times a mode's time constant. */
static const double STABLE_STEP = 2;
/* A unit's weights have a deviation of gain / sqrt(inputs), and its bias one of 1. No gain in this range did
 * best on all the synthetic plants, so each network draws its own. */
static const double LEAST_GAIN = 0.5, MOST_GAIN = 1.3;
static const double LINEAR_PRECISION = 0.03; /* over the units'; at 1, errors were about 8% larger */

/* How fast each state moves along the linear model's run, so that the readout's weights are about 1. */
static double *measure_rates(Arena *arena, const StepLog *log, const StateSpace *linear) {
    const size_t n = (size_t)linear->order;
    double *rates = NEW(arena, double, n);
    for (size_t i = 0; i < n; i++) {
        double squares = 0;
        for (const Span *run = log->runs; run < log->runs + log->run_count; run++)
            for (size_t row = (size_t)run->first + 1; row < (size_t)run->end; row++)
                squares += square(linear->path[row * n + i] - linear->path[(row - 1) * n + i]);
        rates[i] = greater(1. / log->rows, sqrt(squares / log->rows)) / log->interval;
    }
    return rates;
}

static void write_linear(const StateSpace *linear, const double *output_offset, const PackedShape *shape,
                         double *weights) {
    const size_t n = (size_t)shape->states, m = (size_t)shape->inputs;
    for (size_t i = 0; i < n; i++) {
        double *row = weights + packed_linear(shape, (int)i);
        for (size_t j = 0; j < n; j++)
            row[j] = (linear->a[i * n + j] - (shape->discrete && i == j)) / shape->rates[i];
        for (size_t j = 0; j < m; j++)
            row[n + j] = linear->b[i * m + j] / shape->rates[i];
        row[n + m] = linear->drift[i] / shape->rates[i];
    }
    for (size_t i = 0; i < (size_t)linear->outputs; i++) {
        if (shape->sensed[i] < shape->states)
            continue;
        double *row = weights + packed_linear(shape, shape->sensed[i]);
        row_copy(row, linear->c + i * n, n);
        row_copy(row + n, linear->d + i * m, m);
        row[n + m] = (linear->output_offset[i] - output_offset[i]) / linear->output_scale[i];
    }
}

static void draw_units(const PackedShape *shape, uint64_t seed, double *weights) {
    Random random = {seed};
    const double drawn = random_uniform(&random, LEAST_GAIN, MOST_GAIN);
    for (const PackedLayer *layer = shape->layers; layer < shape->layers + shape->depth; layer++) {
        const int inputs = layer > shape->layers ? layer[-1].units : layer->inputs;
        /* As sigmoid(2a) = (1 + tanh(a)) / 2, this lets it start as tanh does. */
        const double gain = drawn * (shape->activation == ACTIVATION_SIGMOID ? 2 : 1);
        double *rows = weights + layer->weight_at;
        for (int unit = 0; unit < layer->units; unit++) {
            for (int i = 0; i < inputs; i++)
                rows[i * layer->padded + unit] = gain / sqrt(inputs) * random_normal(&random);
            rows[layer->inputs * layer->padded + unit] = random_normal(&random);
        }
    }
}

static double noise_of(const StateSpace *linear, int output) {
    return linear->rmse[output] / linear->output_scale[output];
}

double start_loss(const StateSpace *linear) {
    double loss = 1;
    for (int i = 0; i < linear->outputs; i++)
        loss *= pow(noise_of(linear, i), 1. / linear->outputs);
    return loss;
}

CandidateNetwork candidate_start(Arena *arena, const BlackBoxProblem *problem, const StateSpace *linear,
                                 HiddenLayers hidden) {
    const StepLog *log = problem->log;
    const int *states = problem->states;
    int *sensed = NEW(arena, int, log->outputs), learned = 0;
    for (int i = 0; i < log->outputs; i++)
        sensed[i] = states[i] == NOT_A_STATE ? linear->order + learned++ : states[i];
    PackedShape shape = {.states = linear->order,
                         .inputs = log->inputs,
                         .outputs = learned,
                         .sensed = sensed,
                         .rates = measure_rates(arena, log, linear),
                         .discrete = log->discrete,
                         .activation = hidden.activation};
    packed_lay_out(&shape, hidden.widths, hidden.depth);
    CandidateNetwork candidate = {
        .shape = shape,
        .weights = NEW(arena, double, shape.weights),
        .precision = RESERVE(arena, double, shape.weights),
        .path = COPY(arena, double, linear->path, (size_t)log->rows * linear->order),
        .outputs = NEW(arena, double, (size_t)log->rows * log->outputs),
        .noise = NEW(arena, double, log->outputs),
        .loss = start_loss(linear),
        .substeps = log->discrete ? 1
                                  : clamp_to_int(ceil(linear->fastest * log->interval / STABLE_STEP), 1,
                                                 MOST_CANDIDATE_SUBSTEPS)};
    for (int i = 0; i < log->outputs; i++)
        candidate.noise[i] = noise_of(linear, i);
    write_linear(linear, problem->output_offset, &shape, candidate.weights);
    draw_units(&shape, hidden.seed, candidate.weights);
    candidate.centre = COPY(arena, double, candidate.weights, shape.weights);
    row_fill(candidate.precision, shape.weights, 1);
    for (int row = 0; row < shape.states + shape.outputs; row++)
        row_fill(candidate.precision + packed_linear(&shape, row), packed_width(&shape) + 1,
                 LINEAR_PRECISION);
    return candidate;
}

void start_separate_speeds(Arena *arena, const StepLog *log, StateSpace *linear) {
    const int n = linear->order;
    const DenseMatrix changes = matrix_create(arena, n, n);
    for (const Span *run = log->runs; run < log->runs + log->run_count; run++)
        for (int row = run->first + 1; row < run->end; row++) {
            const double *state = linear->path + (size_t)row * n;
            for (int i = 0; i < n; i++)
                for (int j = 0; j < n; j++)
                    matrix_row(changes, i)[j] += (state[i] - state[i - n]) * (state[j] - state[j - n]);
        }
    if (matrix_symmetric_eigen(arena, changes, NEW(arena, double, n)))
        state_space_change_basis(arena, linear, log->rows, changes);
}
