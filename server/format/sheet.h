/* A table on its way from text to numbers. Each column becomes numbers, seconds or labels as a whole. */
#pragma once

#include "base/arena.h"
#include "format/cell.h"

typedef struct {
    const char *name;
    const char **cells;      /* NULL once the column has values */
    double *values;          /* NAN where missing */
    const char *origin;      /* for date-time stamps: the first, from which the values count seconds */
    const char *not_numeric; /* for a column that stays text: why */
} SheetColumn;

typedef struct {
    SheetColumn *columns;
    int column_count, rows;
    const int *lines; /* where each row starts in its file; NULL if there was none */
    /* Semicolons are what spreadsheets write where a point groups thousands, so 1.234 is then in doubt. */
    bool semicolons;
} Sheet;

/* What the user said about the file; CONVENTION_UNKNOWN leaves it to the cells. */
typedef struct {
    int decimal_mark, date_order;
} Conventions;

/* Refuses a sheet that has no data, or too much. */
bool sheet_check_size(int column_count, int rows, Error *error);

/* Settles every column that has neither `values` nor `not_numeric`. Refuses to guess between two readings. */
bool sheet_interpret(Arena *arena, Sheet *sheet, Conventions conventions, Error *error);
