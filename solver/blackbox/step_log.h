/* Records as a black box sees them: scaled, with dead times applied, and cut into integration steps. It is
 * the same for every order of model. */
#pragma once

#include "data/windows.h"

typedef struct {
    int rows, inputs, outputs;
    Span *runs;
    int run_count;
    double *measured; /* measured[row * outputs + i], NAN where it was not */
    double *noise;    /* per output: the level that the request gives, or 0 */
    double *trust;    /* NULL, or laid out alike: what each error is multiplied by, up to 1 */
    /* A row's steps lead to the next row. The last of a run has one of no length. Each step is its duration,
     * the inputs at its start, and their changes over it. */
    int *first_steps; /* per row, and one more */
    double *steps;
    int sparsity; /* rows for each that has a measurement, on the whole */
    bool discrete;
    double interval; /* the mean time between rows */
} StepLog;

/* A value enters the log as (value - offset) / scale. */
typedef struct {
    int inputs;
    const int *columns; /* per input: its place in the records' forcing */
    const double *input_offset, *input_scale, *output_offset, *output_scale;
} LogScaling;

StepLog step_log_create(Arena *arena, const Records *records, LogScaling scaling);

/* The log, and after it a run for each `parts` of some stretches of its rows. The measurements in those are
 * for the caller to replace. */
StepLog step_log_extend(Arena *arena, const StepLog *log, Windows stretches, int parts);

/* A log whose runs are some stretches of another's. */
StepLog step_log_excerpt(Arena *arena, const StepLog *log, Windows stretches);

/* Multiplies the inputs of some rows, which is about their mean. */
void step_log_amplify(const StepLog *log, Span rows, double gain);

static inline Windows step_log_whole(const StepLog *log) {
    return (Windows){log->runs, log->run_count, false};
}

static inline int step_log_step_size(const StepLog *log) {
    return 1 + 2 * log->inputs;
}

static inline const double *step_log_steps(const StepLog *log, int row) {
    return log->steps + (size_t)log->first_steps[row] * (size_t)step_log_step_size(log);
}

static inline double *step_log_measured(const StepLog *log, int row) {
    return log->measured + (size_t)row * (size_t)log->outputs;
}

/* Of an output, at its place among the measurements. */
static inline double step_log_trust(const StepLog *log, size_t at) {
    return log->trust ? log->trust[at] : 1;
}

static inline double step_log_error(const StepLog *log, const double *outputs, size_t at) {
    return step_log_trust(log, at) * (outputs[at] - log->measured[at]);
}
