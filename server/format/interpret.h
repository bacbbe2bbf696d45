/* Decides what each column of a sheet holds, from its cells. */
#pragma once

#include "format/parsed_column.h"

/* Settles every column that has neither `values` nor `not_numeric`. Refuses to guess between two readings. */
bool sheet_interpret(Arena *arena, Sheet *sheet, Conventions conventions, Error *error);
