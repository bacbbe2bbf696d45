/* Decides what each column of a sheet holds, from its cells. */
#pragma once

#include "format/sheet.h"
#include "format/stamp.h"

/* Besides a DateOrder, what may be said of dates: that a spreadsheet's serial numbers are dates, or are not.
 */
enum { DATES_SERIAL = DATE_ORDER_COUNT, DATES_NUMBERS };

/* What the user said about the file; CONVENTION_UNKNOWN leaves it to the cells. */
typedef struct {
    int decimal_mark, date_order, clock_form;
} Conventions;

#define NO_CONVENTIONS ((Conventions){CONVENTION_UNKNOWN, CONVENTION_UNKNOWN, CONVENTION_UNKNOWN})

/* Settles every column that has neither `values` nor `not_numeric`. Refuses to guess between two readings. */
bool sheet_interpret(Arena *arena, Sheet *sheet, Conventions conventions, Error *error);

/* Finds `stamps` and `start` again from a stored column's origin. The date's order is lost, and not needed.
 */
void column_recall_stamps(SheetColumn *column, int rows);
