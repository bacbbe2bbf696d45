#include "base/rows.h"
#include "base/vector_ops.h"
#include "blackbox/runner.h"
#include "network/activation.h"

#define AT(pointer) (*(Vector *)(pointer))

enum { POLL_EVERY = 256 };       /* rows between looks at the clock */
static const double BLOWN = 1e6; /* a scaled state this large has blown up */

/* RK4: a stage is so far into the step along the rates of the one before, and counts so much. */
static const double NODES[RUNNER_STAGES + 1] = {0, 0.5, 0.5, 1, 0};
static const double SHARES[RUNNER_STAGES] = {1. / 6, 1. / 3, 1. / 3, 1. / 6};

ALWAYS_INLINE double total(Vector vector) {
    double halves[2] = {vector[0], vector[1]};
    UNROLLED
    for (int i = 2; i < SIMD_WIDTH; i++)
        halves[i % 2] += vector[i];
    return halves[0] + halves[1];
}

/* The count is rounded up to whole vectors. */
ALWAYS_INLINE double dot(const double *a, const double *b, int count) {
    Vector sum = AT(a) * AT(b);
    for (int j = SIMD_WIDTH; j < count; j += SIMD_WIDTH)
        sum += AT(a + j) * AT(b + j);
    return total(sum);
}

/* exp(2a) is the 32nd power of a Pade approximant, which gives tanh to 1e-10 with one division and no call.
 */
ALWAYS_INLINE Vector fast_tanh(Vector a) {
    const Vector most = (Vector){0} + 20;
    const LaneMask above = a > most, below = a < -most;
    const Vector x =
        (Vector)(((LaneMask)a & ~(above | below)) | ((LaneMask)most & above) | ((LaneMask)-most & below)) *
        (1. / 16);
    const Vector even = 1 + x * x * (1. / 10), odd = x * (0.5 + x * x * (1. / 120));
    Vector up = even + odd, down = even - odd;
    UNROLLED
    for (int i = 0; i < 5; i++) {
        up *= up;
        down *= down;
    }
    return (up - down) / (up + down);
}

/* Fills in the units' values from z, and their slopes unless that is NULL. */
ALWAYS_INLINE void pass_forward(const Runner *runner, double *features, double *slopes) {
    const PackedShape *shape = runner->shape;
    const bool inlined = shape->activation == ACTIVATION_TANH;
    for (const PackedLayer *layer = shape->layers; layer < shape->layers + shape->depth; layer++) {
        const ptrdiff_t padded = layer->padded, count = layer->inputs;
        const double *weights = runner->weights + layer->weight_at, *inputs = features + layer->input_at;
        double *values = features + layer->unit_at, *slope = slopes ? slopes + layer->unit_at : NULL;
        for (ptrdiff_t j = 0; j < padded; j += SIMD_WIDTH) {
            Vector sum = AT(weights + count * padded + j);
            for (ptrdiff_t i = count - 1; i >= 0; i--) /* the states come last, since they are waited for */
                sum += inputs[i] * AT(weights + i * padded + j);
            AT(values + j) = sum = inlined ? fast_tanh(sum) : sum;
            if (slopes)
                AT(slope + j) = 1 - sum * sum;
        }
        if (inlined)
            continue;
        SIMD_SELECT(activation_kernels)
            ->activate(shape->activation, values, values, slope, NULL, (int)padded);
        row_clear(values + layer->units, (size_t)(padded - layer->units));
    }
}

ALWAYS_INLINE const double *last_features(const PackedShape *shape, const double *features) {
    return features + shape->z_at - packed_last_units(shape);
}

ALWAYS_INLINE double read_out(const Runner *runner, const double *features, int row) {
    const PackedShape *shape = runner->shape;
    return dot(runner->weights + packed_readout(shape, row), last_features(shape, features),
               shape->readout_size);
}

/* Evaluates a stage at `fraction` of the log's step, and at the state plus `reach` times the last rates. */
ALWAYS_INLINE void enter_stage(const Runner *runner, int stage, const double *step, double fraction,
                               double reach, bool with_slopes) {
    const PackedShape *shape = runner->shape;
    const ptrdiff_t at = (ptrdiff_t)stage * shape->features;
    double *z = runner->features + at + shape->z_at;
    for (int i = 0; i < shape->states; i++)
        z[i] = stage > 0 ? runner->state[i] + reach * runner->rates[i] : runner->state[i];
    for (int i = 0; i < shape->inputs; i++)
        z[shape->states + i] = step[1 + i] + fraction * step[1 + shape->inputs + i];
    pass_forward(runner, runner->features + at, with_slopes ? runner->slopes + at : NULL);
}

/* One substep, whose first stage has been entered. A discrete model has only that one. */
ALWAYS_INLINE void advance(const Runner *runner, const double *step, int substep, bool with_slopes) {
    const PackedShape *shape = runner->shape;
    const int n = shape->states, stages = shape->discrete ? 1 : RUNNER_STAGES;
    const double part = 1. / runner->substeps, length = step[0] * part;
    for (int stage = 0; stage < stages; stage++) {
        if (stage > 0)
            enter_stage(runner, stage, step, (substep + NODES[stage]) * part, NODES[stage] * length,
                        with_slopes);
        const double share = shape->discrete ? length : SHARES[stage] * length;
        for (int i = 0; i < n; i++) {
            const double rate =
                shape->rates[i] * read_out(runner, runner->features + (ptrdiff_t)stage * shape->features, i);
            runner->rates[i] = rate;
            runner->sum[i] = (stage > 0 ? runner->sum[i] : runner->state[i]) + share * rate;
        }
    }
    for (int i = 0; i < n; i++)
        runner->state[i] = runner->sum[i];
}

/* From the adjoints of `count` rows of the readout, from `first` on, sets a stage's deltas and `pulled`, the
 * adjoints of its states. */
ALWAYS_INLINE void pass_backward(const Runner *runner, int stage, const double *adjoints, int first,
                                 int count) {
    const PackedShape *shape = runner->shape;
    const ptrdiff_t at = (ptrdiff_t)stage * shape->features, size = shape->readout_size;
    const ptrdiff_t units = packed_last_units(shape), last = shape->z_at - units;
    const double *slopes = runner->slopes + at, *rows = runner->weights + packed_readout(shape, first);
    double *deltas = runner->deltas + at;
    for (ptrdiff_t j = 0; j < units + shape->states; j += SIMD_WIDTH) {
        Vector sum = adjoints[0] * AT(rows + j);
        for (ptrdiff_t i = 1; i < count; i++)
            sum += adjoints[i] * AT(rows + i * size + j);
        if (j < units)
            sum *= AT(slopes + last + j);
        AT(deltas + last + j) = sum;
    }
    for (int k = shape->depth - 1; k > 0; k--) {
        const PackedLayer *layer = &shape->layers[k];
        for (ptrdiff_t i = 0; i < layer->inputs; i++)
            deltas[layer->input_at + i] =
                slopes[layer->input_at + i] * dot(runner->weights + layer->weight_at + i * layer->padded,
                                                  deltas + layer->unit_at, layer->padded);
    }
    const int padded = shape->depth > 0 ? shape->layers[0].padded : 0;
    for (ptrdiff_t i = 0; i < shape->states; i++)
        runner->pulled[i] =
            deltas[shape->z_at + i] + (padded ? dot(runner->weights + i * padded, deltas, padded) : 0);
}

/* to[i * columns + j] += the sum over the stages of a[i] b[j]. Each stage's are a stride after the last's. */
ALWAYS_INLINE void add_outer(double *to, int stages, const double *a, ptrdiff_t a_stride, ptrdiff_t rows,
                             const double *b, ptrdiff_t b_stride, ptrdiff_t columns) {
    for (ptrdiff_t j = 0; j < columns; j += SIMD_WIDTH) {
        Vector parts[RUNNER_STAGES];
        UNROLLED
        for (int stage = 0; stage < stages; stage++)
            parts[stage] = AT(b + stage * b_stride + j);
        for (ptrdiff_t i = 0; i < rows; i++) {
            Vector sum = AT(to + i * columns + j);
            UNROLLED
            for (int stage = 0; stage < stages; stage++)
                sum += a[stage * a_stride + i] * parts[stage];
            AT(to + i * columns + j) = sum;
        }
    }
}

/* Adds the derivatives in the weights, after a backward pass through each of the first `stages`. */
ALWAYS_INLINE void add_weights(const Runner *runner, int stages, const double *adjoints, int first, int count,
                               double *to) {
    const PackedShape *shape = runner->shape;
    if (runner->shared == 0)
        return;
    for (const PackedLayer *layer = shape->layers; layer < shape->layers + shape->depth; layer++)
        add_outer(to + layer->weight_at, stages, runner->features + layer->input_at, shape->features,
                  layer->inputs + 1, runner->deltas + layer->unit_at, shape->features, layer->padded);
    add_outer(to + packed_readout(shape, first), stages, adjoints, count, count,
              last_features(shape, runner->features), shape->features, shape->readout_size);
}

/* to = the sum of the rows of sensitivities, each times its factor. */
ALWAYS_INLINE void combine(const Runner *runner, const double *factors, double *to) {
    enum { VECTORS = 2 * LANE_BLOCK / SIMD_WIDTH };
    const ptrdiff_t stride = runner->stride, n = runner->shape->states;
    const double *rows = runner->sensitivity;
    for (ptrdiff_t j = 0; j < stride; j += 2 * (ptrdiff_t)LANE_BLOCK) {
        Vector sums[VECTORS] = {0};
        for (ptrdiff_t i = 0; i < n; i++) {
            UNROLLED
            for (ptrdiff_t v = 0; v < VECTORS; v++)
                sums[v] += factors[i] * AT(rows + i * stride + j + v * SIMD_WIDTH);
        }
        UNROLLED
        for (ptrdiff_t v = 0; v < VECTORS; v++)
            AT(to + j + v * SIMD_WIDTH) = sums[v];
    }
}

/* Carries the sensitivities over the substep just taken: each new state is pulled back through its stages. */
static void carry(Runner *runner, double length) {
    const PackedShape *shape = runner->shape;
    const ptrdiff_t n = shape->states;
    const int stages = shape->discrete ? 1 : RUNNER_STAGES;
    for (ptrdiff_t row = 0; row < n; row++) {
        for (ptrdiff_t i = 0; i < n; i++) {
            runner->transition[i] = i == row;
            runner->pulled[i] = 0;
        }
        for (int stage = stages - 1; stage >= 0; stage--) {
            double *adjoints = runner->adjoints + stage * n;
            const double share = shape->discrete ? 1 : SHARES[stage];
            for (ptrdiff_t i = 0; i < n; i++)
                adjoints[i] = length * shape->rates[i] *
                              (NODES[stage + 1] * runner->pulled[i] + (i == row ? share : 0));
            pass_backward(runner, stage, adjoints, 0, (int)n);
            for (ptrdiff_t i = 0; i < n; i++)
                runner->transition[i] += runner->pulled[i];
        }
        double *next = runner->spare + row * runner->stride;
        combine(runner, runner->transition, next);
        if (shape->discrete)
            add_weights(runner, 1, runner->adjoints, 0, (int)n, next);
        else
            add_weights(runner, RUNNER_STAGES, runner->adjoints, 0, (int)n, next);
    }
    double *old = runner->sensitivity;
    runner->sensitivity = runner->spare;
    runner->spare = old;
}

/* From a row, whose first stage has been entered, to the next. `carried` is the runner, or NULL. */
ALWAYS_INLINE void cross_interval(const Runner *runner, int row, Runner *carried) {
    const double *first = step_log_steps(runner->log, row), *end = step_log_steps(runner->log, row + 1);
    for (const double *step = first; step < end; step += step_log_step_size(runner->log))
        for (int substep = 0; step[0] > 0 && substep < runner->substeps; substep++) {
            if (step > first || substep > 0)
                enter_stage(runner, 0, step, (double)substep / runner->substeps, 0, carried);
            advance(runner, step, substep, carried);
            if (carried)
                carry(carried, step[0] / runner->substeps);
        }
}

ALWAYS_INLINE double output_of(const Runner *runner, int output) {
    const int sensed = runner->shape->sensed[output];
    return sensed < runner->shape->states ? runner->state[sensed]
                                          : read_out(runner, runner->features, sensed);
}

static bool run(const Runner *runner, Span window, const double *start, double *path, double *outputs) {
    const size_t n = (size_t)runner->shape->states, count = (size_t)runner->log->outputs;
    row_copy(runner->state, start, n); /* before the path, where the start may be */
    for (int row = window.first; row < window.end; row++) {
        for (size_t i = 0; i < n; i++)
            if (!(fabs(path[row * n + i] = runner->state[i]) < BLOWN))
                return false;
        if (row % POLL_EVERY == 0 && monitor_stopped(runner->monitor))
            return false;
        enter_stage(runner, 0, step_log_steps(runner->log, row), 0, 0, false);
        for (size_t i = 0; i < count; i++)
            outputs[row * count + i] = output_of(runner, (int)i);
        if (row + 1 < window.end)
            cross_interval(runner, row, NULL);
    }
    return true;
}

static void differentiate_output(const Runner *runner, int output, double gain) {
    const PackedShape *shape = runner->shape;
    const int sensed = shape->sensed[output];
    if (sensed < shape->states) {
        for (int i = 0; i < shape->states; i++)
            runner->pulled[i] = i == sensed ? gain : 0;
        combine(runner, runner->pulled, runner->row);
        return;
    }
    pass_backward(runner, 0, &gain, sensed, 1);
    combine(runner, runner->pulled, runner->row);
    add_weights(runner, 1, &gain, sensed, 1, runner->row);
}

static bool linearize(Runner *runner, Span window, const double *start, const double *gains,
                      NormalPart *part) {
    const size_t n = (size_t)runner->shape->states;
    row_copy(runner->state, start, n);
    row_clear(runner->sensitivity, n * runner->stride);
    for (size_t i = 0; i < n; i++)
        runner->sensitivity[i * runner->stride + runner->shared + i] = 1;
    for (int row = window.first; row < window.end; row++) {
        if (row % POLL_EVERY == 0 && monitor_stopped(runner->monitor))
            return false;
        enter_stage(runner, 0, step_log_steps(runner->log, row), 0, 0, true);
        const double *measured = step_log_measured(runner->log, row);
        for (int i = 0; i < runner->log->outputs; i++) {
            if (isnan(measured[i]))
                continue;
            const double gain =
                gains[i] * step_log_trust(runner->log, (size_t)row * runner->log->outputs + i);
            differentiate_output(runner, i, gain);
            row_copy(normal_part_add_row(part, gain * (output_of(runner, i) - measured[i])), runner->row,
                     runner->shared + n);
        }
        if (row + 1 < window.end)
            cross_interval(runner, row, runner);
    }
    return true;
}

const RunnerKernels SIMD_NAME(runner_kernels) = {run, linearize};
