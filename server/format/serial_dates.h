/* A spreadsheet's dates without their format: days since 30 December 1899. */
#pragma once

#include "format/sheet.h"

/* Whether it is called a time, and has numbers that would be dates from 1970 to 2099. */
bool could_be_serial_dates(const SheetColumn *column, int rows);
/* A row whose long fraction shows that the numbers count whole seconds as parts of a day; or -1. */
int row_of_serial_time(const SheetColumn *column, int rows);
void take_serial_dates(Arena *arena, SheetColumn *column, int rows);
