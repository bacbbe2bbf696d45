/* A data set as it was uploaded: named columns, not yet matched to any system. */
#pragma once

#include <stdbool.h>

enum { MAX_LEARNING_ROWS = 4000000 }; /* in all the tables of a request */

typedef struct {
    const char *name;
    /* One per row; NAN where the cell was empty. Date-time stamps are seconds since the column's first. */
    double *values;
    /* NULL for a column of numbers. Otherwise it holds text, equal cells have equal values (so it can label
     * trajectories), and this tells a user who wanted numbers why: "line 7 has 'n.a.', not a number". */
    const char *not_numeric;
    bool stamps;         /* it held dates and times */
    const char **labels; /* per row, if it holds text */
    /* Where a word among the numbers was taken for no value, if one may have meant a value: "line 7 has
     * 'OFF'". */
    const char *word;
} Column;

typedef struct {
    Column *columns;
    int column_count, rows;
    /* If the rows were made from the user's: the first of those for each, counted from 1, and how many they
     * were. */
    const int *numbers;
    int given_rows;
} Table;

static inline int table_row_number(const Table *table, int row) {
    return table->numbers ? table->numbers[row] : row + 1;
}

/* The data of a request. */
typedef struct {
    const Table *tables;
    int table_count;
    /* Columns that are not named after what they hold: "t", "trajectory" or a name of the system's, each
     * with the header of its column. */
    const struct ColumnAlias { const char *name, *header; } * aliases;
    int alias_count;
    const struct LogHolds *holds;      /* NULL for auto: those of the treatment, or else of the model */
    const struct Treatment *treatment; /* what a review of the log has found, or NULL; see treatment.h */
} DataSource;
