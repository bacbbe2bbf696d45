#include "blackbox/form.h"

#include <stdlib.h>
#include <string.h>

#include "base/dense_matrix.h"

static const double HELD = 1e30; /* a precision that no data outweighs */
/* Factors of e by which a mode may grow over the log, and an integrator may decay. */
static const double MOST_GROWTH = 0.1, MOST_DECAY = 0.5;
/* Dry friction makes a linear model's integrator leak: on synthetic servos by up to 1.7 factors of e, with
 * the next mode at least 12 times as fast. */
static const double MOST_SERVO_DECAY = 2.5, APART = 10;

/* How fast each mode grows per row, from the fastest to grow; NULL if that is unknown. The matrix gives the
 * states' rates, or for a discrete log their changes. */
static double *growth_rates(Arena *arena, const StepLog *log, DenseMatrix matrix) {
    const int n = matrix.rows;
    double complex *poles = NEW(arena, double complex, n);
    if (!matrix_eigen(arena, matrix, poles, NEW(arena, double complex, (n * n))))
        return NULL;
    double *rates = NEW(arena, double, n);
    for (int i = 0; i < n; i++)
        rates[i] = -log->interval * (log->discrete ? log1p(cabs(1 + poles[i]) - 1) : creal(poles[i]));
    qsort(rates, (size_t)n, sizeof *rates, compare_doubles);
    for (int i = 0; i < n; i++)
        rates[i] = -rates[i];
    return rates;
}

bool candidate_is_stable(Arena *arena, const StepLog *log, const CandidateNetwork *candidate) {
    const PackedShape *shape = &candidate->shape;
    const DenseMatrix matrix = matrix_create(arena, shape->states, shape->states);
    for (int i = 0; i < shape->states; i++)
        for (int j = 0; j < shape->states; j++)
            matrix_row(matrix, i)[j] = shape->rates[i] * candidate->weights[packed_linear(shape, i) + j];
    const double *rates = growth_rates(arena, log, matrix);
    return rates && rates[0] * log->rows < MOST_GROWTH;
}

static void hold(const CandidateNetwork *candidate, int at, double value) {
    candidate->weights[at] = candidate->centre[at] = value;
    candidate->precision[at] = HELD;
}

void candidate_hold_modes(const CandidateNetwork *candidate) {
    const PackedShape *shape = &candidate->shape;
    for (int i = 0; i < shape->states; i++)
        for (int at = packed_linear(shape, i); at < packed_linear(shape, i) + shape->states; at++)
            hold(candidate, at, candidate->weights[at]);
}

/* A controller's output changes from row to row, where a step test's mostly rests. */
static bool may_be_fed_back(const StepLog *log) {
    int changes = 0;
    for (int row = 1; row < log->rows; row++)
        changes += memcmp(step_log_steps(log, row) + 1, step_log_steps(log, row - 1) + 1,
                          (size_t)log->inputs * sizeof(double)) != 0;
    return 2 * changes > log->rows;
}

double integrator_lag(Arena *arena, const StepLog *log, const StateSpace *linear) {
    const int n = linear->order;
    const DenseMatrix matrix = {n, n, COPY(arena, double, linear->a, (n * n))};
    for (int i = 0; log->discrete && i < n; i++)
        matrix_row(matrix, i)[i] -= 1;
    const double *rates = growth_rates(arena, log, matrix);
    if (!rates)
        return 0;
    const bool like_a_servo = n > 1 && rates[1] < APART * rates[0] && may_be_fed_back(log);
    if (-rates[0] * log->rows > (like_a_servo ? MOST_SERVO_DECAY : MOST_DECAY))
        return 0;
    return n > 1 ? clamp(1 / fabs(rates[1]), 1, log->rows) : 1;
}

static int slowest_state(const PackedShape *shape) {
    int slowest = 0;
    for (int i = 1; i < shape->states; i++)
        slowest = shape->rates[i] < shape->rates[slowest] ? i : slowest;
    return slowest;
}

void candidate_isolate_integrator(const CandidateNetwork *candidate) {
    const PackedShape *shape = &candidate->shape;
    const int slowest = slowest_state(shape);
    const int units = shape->depth > 0 ? shape->layers[0].padded : 0;
    for (int unit = 0; unit < units; unit++)
        hold(candidate, slowest * units + unit, 0);
    for (int at = shape->states * units; at < packed_width(shape) * units; at++)
        hold(candidate, at, 0);
    for (int i = 0; i < shape->states; i++)
        hold(candidate, packed_linear(shape, i) + slowest, 0);
    for (int row = 0; row < shape->states + shape->outputs; row++)
        if (row == slowest || row >= shape->states)
            for (int unit = 0; unit < packed_last_units(shape); unit++)
                hold(candidate, packed_readout(shape, row) + unit, 0);
}

void candidate_hold_all_but_drift(const CandidateNetwork *candidate) {
    const PackedShape *shape = &candidate->shape;
    const int drift = packed_linear(shape, slowest_state(shape)) + packed_width(shape);
    for (int at = 0; at < shape->weights; at++)
        hold(candidate, at, candidate->weights[at]);
    candidate->precision[drift] = 1;
}

void candidate_remove_feedthrough(const CandidateNetwork *candidate) {
    const PackedShape *shape = &candidate->shape;
    if (shape->depth != 1 || shape->outputs == 0 || shape->layers[0].units < 2)
        return;
    const PackedLayer *layer = shape->layers;
    const int for_outputs = max_int(1, layer->units / 4);
    for (int row = 0; row < shape->states + shape->outputs; row++)
        for (int unit = 0; unit < layer->units; unit++)
            if ((unit < for_outputs) == (row < shape->states))
                hold(candidate, packed_readout(shape, row) + unit, 0);
    for (int input = shape->states; input < packed_width(shape); input++) {
        for (int unit = 0; unit < for_outputs; unit++)
            hold(candidate, input * layer->padded + unit, 0);
        for (int row = shape->states; row < shape->states + shape->outputs; row++)
            hold(candidate, packed_linear(shape, row) + input, 0);
    }
}
