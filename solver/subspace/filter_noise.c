#include "subspace/filter_noise.h"

#include "base/names.h"
#include "base/row_sums.h"

enum {
    FILTERED_ROWS = 1000, /* which tell a level to a few per cent */
    SETTLING_ROWS = 100,  /* after which the gains are taken to be steady */
};
/* Variances per interval, over those of the states and outputs. */
static const double LEAST_PROCESS = 1e-12, LEAST_MEASUREMENT = 1e-10;

typedef struct {
    Arena *arena;
    DenseMatrix step, step_transposed, c;
    DenseMatrix errors; /* a row per interval; uneven rows are taken to be even */
    bool *restarts;
} ErrorFilter;

/* Takes in one output, and returns the variance of its innovation. */
static double update_covariance(DenseMatrix covariance, const double *c, double noise, double *gain) {
    const int n = covariance.rows;
    double variance = noise;
    for (int i = 0; i < n; i++) {
        gain[i] = 0;
        for (int j = 0; j < n; j++)
            gain[i] += matrix_row(covariance, i)[j] * c[j];
        variance += c[i] * gain[i];
    }
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            matrix_row(covariance, i)[j] -= gain[i] * gain[j] / variance;
    for (int i = 0; i < n; i++)
        gain[i] /= variance;
    return variance;
}

/* Twice the negative log-likelihood. `levels` are variances: per output, and then the states'. */
static double deviance(const ErrorFilter *filter, const double *levels) {
    Arena *arena = filter->arena;
    const ArenaMark mark = arena_mark(arena);
    const int n = filter->step.rows, p = filter->c.rows;
    DenseMatrix covariance = matrix_create(arena, n, n);
    const DenseMatrix gains = matrix_create(arena, p, n);
    double *variances = NEW(arena, double, p), *logs = NEW(arena, double, p), sum = 0;
    double *state = NEW(arena, double, n), *before = NEW(arena, double, n);
    for (int row = 0; row < filter->errors.rows; row++) {
        if (row < SETTLING_ROWS) {
            covariance = matrix_product(arena, filter->step,
                                        matrix_product(arena, covariance, filter->step_transposed));
            for (int i = 0; i < n; i++)
                matrix_row(covariance, i)[i] += levels[p];
            for (int i = 0; i < p; i++) {
                variances[i] =
                    update_covariance(covariance, matrix_row(filter->c, i), levels[i], matrix_row(gains, i));
                logs[i] = log(variances[i]);
            }
        }
        row_copy(before, state, (size_t)n);
        for (int i = 0; i < n; i++)
            state[i] = filter->restarts[row] ? 0 : row_dot(matrix_row(filter->step, i), before, n);
        for (int i = 0; i < p; i++) {
            const double innovation =
                matrix_row(filter->errors, row)[i] - row_dot(matrix_row(filter->c, i), state, n);
            if (isnan(innovation))
                continue;
            sum += logs[i] + square(innovation) / variances[i];
            for (int j = 0; j < n; j++)
                state[j] += matrix_row(gains, i)[j] * innovation;
        }
    }
    arena_rewind(arena, mark);
    return sum;
}

static ErrorFilter filter_create(Arena *arena, const Drive *drive, const double *errors, DenseMatrix step,
                                 const StateSpace *model) {
    const int p = model->outputs;
    ErrorFilter filter = {arena,
                          step,
                          matrix_transposed(arena, step),
                          {p, model->order, model->c},
                          matrix_create(arena, FILTERED_ROWS, p),
                          NEW(arena, bool, FILTERED_ROWS)};
    int rows = 0;
    for (int k = max_int(0, (drive->count - FILTERED_ROWS) / 2); k < drive->count && rows < FILTERED_ROWS;
         k++) {
        if (drive->steps[k].row == BETWEEN_ROWS)
            continue;
        filter.restarts[rows] = drive->steps[k].length == STRETCH_START;
        row_copy(matrix_row(filter.errors, rows++), errors + (size_t)k * p, (size_t)p);
    }
    filter.errors.rows = rows;
    return filter;
}

/* Multiplies one level by a factor for as long as that gains. */
static bool descend(const ErrorFilter *filter, double *levels, int index, double factor, double *best) {
    const double least = index < filter->c.rows ? LEAST_MEASUREMENT : LEAST_PROCESS, first = levels[index];
    while (levels[index] * factor >= least) {
        const double kept = levels[index];
        levels[index] = kept * factor;
        const double value = deviance(filter, levels);
        if (!(value < *best - 0.5)) { /* less is well within chance */
            levels[index] = kept;
            break;
        }
        *best = value;
    }
    return levels[index] != first;
}

void filter_noise_fit(Arena *arena, const Drive *drive, const double *errors, DenseMatrix step,
                      StateSpace *model) {
    const int p = model->outputs;
    const ErrorFilter filter = filter_create(arena, drive, errors, step, model);
    double *levels = NEW(arena, double, p + 1);
    levels[p] = LEAST_PROCESS;
    for (int i = 0; i < p; i++) {
        levels[i] = greater(square(model->rmse[i] / model->output_scale[i]), LEAST_MEASUREMENT);
        levels[p] += 0.01 * levels[i] / p;
    }
    double best = deviance(&filter, levels);
    static const double FACTORS[] = {16, 4, 2, 1.4, 1.2};
    for (int k = 0; k < COUNT_OF(FACTORS); k++)
        for (int i = p; i >= 0; i--)
            if (!descend(&filter, levels, i, 1 / FACTORS[k], &best))
                descend(&filter, levels, i, FACTORS[k], &best);

    for (int i = 0; i < p; i++)
        model->measurement_noise[i] = model->output_scale[i] * sqrt(levels[i]);

    row_fill(model->process_noise, model->order, sqrt(levels[p] / drive->excerpt->log->interval));
}
