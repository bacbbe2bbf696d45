/* Values in aligned columns, for people to read. */
#pragma once

#include <cJSON.h>

#include "base/arena.h"

/* Start with `TextTable table = {arena, .columns = N};`, and add the cells row by row. */
typedef struct {
    Arena *arena;
    int columns;
    LIST(const char *) cells;
} TextTable;

void table_add(TextTable *table, const char *text);
/* A row of a table with two columns. */
void table_add_line(TextTable *table, const char *label, const char *text);
void table_print(const TextTable *table);

/* A value on one line: "x 0.5, v 2" for an object. Numbers have six digits. */
const char *describe(Arena *arena, const cJSON *value);
