/* Makes whole moments of times that a log gives in parts. */
#pragma once

#include "format/sheet.h"

/* Whether it has dates with no time of day. */
bool column_holds_days(const SheetColumn *column, int rows);

/* A date and the time of day nearest to it both come to hold the moment, so either can be the time.
 * Milliseconds are added to the stamps before them, and a clock with no date counts on past its turn. */
void complete_times(Arena *arena, Sheet *sheet);
