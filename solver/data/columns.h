/* Which column of a table holds what. */
#pragma once

#include "data/table.h"
#include "model/system.h"

/* Columns are NULL where the table has none. */
typedef struct {
    const Column *time, *trajectory;
    const Column **measured, **controls, **inputs; /* `measured` has the states, then the outputs */
    const char **ignored;
    int ignored_count;
} ColumnMatch;

/* A match per table. Aliases come first, then exact names, then names that differ only in case, and for the
 * time, stamps. NULL for a wrong alias, a missing time or control, or text where numbers are needed. */
ColumnMatch *columns_match(Arena *arena, const System *system, const DataSource *data, Error *error);

/* Sets the path of an error about one of the tables. Returns false. */
bool columns_blame(const DataSource *data, int table, Error *error);

/* In any of the tables: with that header, or failing that, with it in another case. Or NULL. */
const Column *columns_find(const DataSource *data, const char *header);

/* These pass a column that is NULL. */
bool column_check_numbers(const Column *column, Error *error);
bool column_check_filled(const Table *table, const Column *column, Error *error);

/* A row of a table, and what it is sorted by. */
typedef struct {
    double key;
    int row;
} RowKey;

/* The rows by trajectory, in order of first appearance. The key is the trajectory's first row. `labels` may
 * be NULL. */
RowKey *column_group_rows(Arena *arena, const Column *labels, int rows);
