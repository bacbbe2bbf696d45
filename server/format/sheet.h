/* A table on its way from text to numbers. Each column becomes numbers, seconds or labels as a whole. */
#pragma once

#include <math.h>

#include "base/arena.h"

/* What a column of stamps counts. */
typedef enum {
    STAMPS_NONE,
    STAMPS_DATED,
    STAMPS_OF_DAY,
    STAMPS_OF_HOUR, /* minutes and seconds */
    STAMPS_ELAPSED
} StampKind;

/* How a column was read. Each is NULL where it does not apply. */
typedef struct {
    const char *origin;      /* for stamps: the one from which the values count seconds */
    const char *not_numeric; /* for a column that stays text: why */
    const char *unit;        /* that stood beside each number */
    const char *word;        /* where an unknown word among numbers was first taken for no value */
} ColumnNotes;

typedef struct {
    const char *name;
    const char **cells; /* NULL if the column came as values */
    double *values;     /* NAN where missing; NULL for text */
    ColumnNotes notes;
    StampKind stamps;
    long double start; /* the origin, in seconds */
} SheetColumn;

typedef struct {
    SheetColumn *columns;
    int column_count, rows;
    const int *lines; /* where each row starts in its file; NULL if there was none */
    bool counts_rows; /* those are the rows of a data set instead */
    int header_line;
    /* Semicolons are what spreadsheets write where a point groups thousands, so 1.234 is then in doubt. */
    bool semicolons;
} Sheet;

/* Refuses a sheet that has no data, or too much. */
bool sheet_check_size(int column_count, int rows, Error *error);

/* Such as "line 7 has 'refilled'". */
const char *sheet_quote(Arena *arena, const Sheet *sheet, const SheetColumn *column, int row);

/* To microseconds, which drops the noise of subtracting two large stamps. */
static inline double sheet_round_time(double seconds) {
    return rint(seconds * 1e6) / 1e6;
}

/* Of those that are not missing. */
bool sheet_are_multiples(const double *values, int rows, double step);
/* The first row that has a value, or `rows`. */
int sheet_first_value(const double *values, int rows);

/* Gives each cell the number of the first row with the same text, and an empty one NAN. */
double *sheet_number_labels(Arena *arena, const char **cells, int rows);
