/* Tells a CSV file's header from the titles, settings and units around it. */
#pragma once

#include "format/csv_split.h"

typedef struct {
    int row; /* among the records */
    /* The column by which a row is known: the time, or failing that, the first that holds values. */
    int key;
    bool key_is_time;
} CsvHeader;

bool csv_find_header(Arena *arena, CsvRecords records, CsvHeader *header, Error *error);
