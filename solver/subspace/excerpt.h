/* Records in the units of a linear model, and the parts of them that a search can afford to run through. */
#pragma once

#include "data/records.h"

/* Time counts in typical intervals. Inputs and outputs have no mean, and unit variance. */
typedef struct {
    const Records *records;
    int inputs, outputs;
    bool discrete;
    double interval; /* the median, in the records' time */
    double longest;  /* trajectory, in intervals */
    double *input_offset, *input_scale, *output_offset, *output_scale;
} LinearLog;

LinearLog linear_log_create(Arena *arena, const Records *records);

static inline double linear_log_output(const LinearLog *log, int row, int output) {
    return (records_measured(log->records, row)[output] - log->output_offset[output]) /
           log->output_scale[output];
}

/* Rows that are run through from one fitted start. */
typedef struct {
    int first, end;
    int origin; /* the first row of their trajectory */
} Stretch;

typedef struct {
    const LinearLog *log;
    Stretch *stretches;
    int count;
    int stride; /* about one row in this many is compared with the model */
    int rows;   /* in all the stretches */
} Excerpt;

/* Every row of every trajectory, in order. */
Excerpt excerpt_whole(Arena *arena, const LinearLog *log);
/* One that compares about so many rows at most. It thins oversampled data if it `may_thin`, and then takes
 * evenly spread parts. */
Excerpt excerpt_choose(Arena *arena, const LinearLog *log, int most_rows, bool may_thin);
