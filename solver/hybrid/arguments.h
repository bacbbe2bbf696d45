/* The values that a learned function's arguments take along a path through the data. */
#pragma once

#include "base/dense_matrix.h"
#include "data/records.h"

typedef struct {
    DenseMatrix
        points;      /* an even sample, with a column per argument; it has no rows if there is no such call */
    Interval *range; /* per argument, of them all; NULL likewise */
} ArgumentSample;

/* Of the calls that the dynamics or a measurement depend on. `path` has the states at each row, and the model
 * has all the parameters. Points where an argument is undefined are left out. */
ArgumentSample arguments_sample(Arena *arena, const Records *records, const Model *model, const double *path,
                                const char *function);
