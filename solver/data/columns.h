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

/* A match per table. Aliases come first, then exact names, then names that differ only in case. NULL for a
 * wrong alias, a missing time or control, or text where numbers are needed. */
ColumnMatch *columns_match(Arena *arena, const System *system, const DataSource *data, Error *error);

/* Sets the path of an error about one of the tables. Returns false. */
bool columns_blame(const DataSource *data, int table, Error *error);
