/* Writes JSON series as CSV. */
#pragma once

#include <cJSON.h>

#include "common/text.h"

typedef struct {
    const char *name;
    const cJSON *cell; /* the next item of an array of numbers, strings and nulls; NULL past its end */
    bool constant;     /* `cell` fills every row */
} CsvColumn;

void csv_write_header(Text *out, const CsvColumn *columns, int count);
/* Writes rows until every column has run out. */
void csv_write_rows(Text *out, CsvColumn *columns, int count);
