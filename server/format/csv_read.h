/* Finds the table in a CSV file, among titles, settings and units. docs/files.md gives the rules. */
#pragma once

#include "format/sheet.h"

/* The sheet's cells are still text: see sheet_interpret(). */
bool csv_read(Arena *arena, const char *bytes, size_t size, const char *charset, Sheet *sheet, Error *error);
