/* From the tables of a request to records. */
#pragma once

#include "data/records.h"

/* `model`, which may be NULL, gives the inputs that have no column. Errors' paths are the request's. */
bool records_read(Arena *arena, const System *system, const Model *model, const DataSource *data,
                  Records *records, Error *error);

/* The rows that reading leaves out, since a control or an input has had no value by then. */
typedef struct {
    int rows, trajectories;
    const char *column; /* that the first such trajectory waits for */
    int begins;         /* the number of the row at which that one does */
} LateStarts;

/* For data that records_read() takes. */
LateStarts records_late_starts(Arena *arena, const System *system, const DataSource *data);

typedef struct {
    const char *text; /* NULL for a number */
    double number;
    int table;
} RunLabel;

/* Each trajectory's label, or in a table without any, its place. NULL if no table has any. */
RunLabel *records_labels(Arena *arena, const System *system, const DataSource *data, int *count);
