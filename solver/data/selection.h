/* Parts of the data. */
#pragma once

#include "data/records.h"

/* Some of the rows, with the same channels. A trajectory is cut wherever rows are left out. */
typedef struct {
    Records records;
    int *origins; /* per row: its index in the original */
} RowSelection;

RowSelection records_select(Arena *arena, const Records *records, const bool *kept);

/* Only the first `rows` of each trajectory. If it `waits`, those before its first measurement come besides.
 */
Records records_head(Arena *arena, const Records *records, int rows, bool waits);

/* Without the rows that are far outside the states' bounds, where no plan goes; unless that is nearly all. */
Records records_near_bounds(Arena *arena, const Records *records);
