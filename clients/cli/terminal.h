/* Printing text that others wrote, without letting it move the cursor, change colours or reorder a line. */
#pragma once

#include "base/arena.h"

/* One line, with every control character spelt as in JSON: \u001b. */
const char *printable(Arena *arena, const char *text);
/* Roughly the columns that UTF-8 text takes. */
int printed_width(const char *text);

/* Prints JSON or CSV, and ends its last line. Only for a terminal are control characters spelt out. */
void print_data(Arena *arena, const char *bytes, size_t size);
