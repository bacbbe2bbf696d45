/* A system's table, as JSON. */
#pragma once

#include "common/text.h"
#include "format/fields.h"
#include "table/table.h"

FieldReader read_lookup_table; /* const LookupTable * */
/* The same for a model's, whose data_min and data_max it leaves to the caller. */
FieldReader read_table_with_range;

void write_table_members(Text *out, const TableSpec *spec);
/* Nested lists, of which the innermost runs along the last axis. */
void write_on_grid(Text *out, const char *name, const double *values, const int *counts, int axes);
