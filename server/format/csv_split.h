/* Splits CSV text into records of cells with libcsv, having found out what separates them. */
#pragma once

#include "base/arena.h"

typedef struct {
    const char **cells; /* trimmed */
    int count;          /* up to the last that is not empty */
    int line;
    bool comment; /* the line starts with "# "; it may still be the header, as NumPy writes it */
} CsvRecord;

typedef struct {
    CsvRecord *items;
    int count;
    char separator;
} CsvRecords;

/* Leaves out empty records. */
bool csv_split(Arena *arena, const char *text, CsvRecords *records, Error *error);
