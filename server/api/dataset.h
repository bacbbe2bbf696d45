/* Data set documents, and the data that a request names. */
#pragma once

#include "api/library.h"
#include "data/table.h"
#include "format/sheet.h"

typedef struct {
    const char *name, *description; /* may be NULL */
    Sheet sheet;
} Dataset;

/* Reads a Dataset: its document, or just the series that would be its "data". Columns of strings still need
 * sheet_interpret(). */
FieldReader read_dataset;

NewDocument dataset_prepare(Arena *arena, const Dataset *dataset);

/* Of a sheet that has been interpreted. */
Column column_of_sheet(Arena *arena, const SheetColumn *column, int rows);
bool column_looks_like_time(const Column *column);

/* Reads a request's "dataset", "columns" and "hold". */
bool read_data_source(Reading request, const Library *library, DataSource *source);
#define DATA_SOURCE_FIELDS(needed)                                 \
    {.name = "dataset", .required = (needed)}, {.name = "hold"}, { \
        .name = "columns"                                          \
    }
