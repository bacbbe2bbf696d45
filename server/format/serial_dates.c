#include "format/serial_dates.h"

#include <string.h>
#include <time.h>

#include "format/heading.h"
#include "format/stamp.h"

enum { SERIAL_OF_1970 = 25569, SERIAL_OF_2100 = 73051 };
enum { TELLING_DECIMALS = 5, EXACT_DECIMALS = 10 }; /* the fifth is about a second; a double has ten here */

bool could_be_serial_dates(const SheetColumn *column, int rows) {
    if (!column->values || !column->cells || column->stamps || !heading_is_time(column->name))
        return false;
    for (int row = 0; row < rows; row++)
        if (column->values[row] < SERIAL_OF_1970 || column->values[row] >= SERIAL_OF_2100)
            return false;
    return sheet_first_value(column->values, rows) < rows;
}

/* Without zeros at the end. */
static int count_decimals(const char *cell) {
    const char *mark = cell + strcspn(cell, ".,");
    int count = *mark ? (int)strspn(mark + 1, DIGITS) : 0;
    while (count > 0 && mark[count] == '0')
        count--;
    return count < EXACT_DECIMALS ? count : EXACT_DECIMALS;
}

int row_of_serial_time(const SheetColumn *column, int rows) {
    int telling = -1, decimals = TELLING_DECIMALS - 1;
    for (int row = 0; row < rows; row++)
        if (count_decimals(column->cells[row]) > decimals) {
            decimals = count_decimals(column->cells[row]);
            telling = row;
        }
    const double rounding = SECONDS_PER_DAY * pow(10, -decimals);
    for (int row = 0; row < rows; row++)
        if (fabs(remainder(column->values[row] * SECONDS_PER_DAY, 1)) > rounding)
            return -1;
    return telling;
}

void take_serial_dates(Arena *arena, SheetColumn *column, int rows) {
    const double steps = row_of_serial_time(column, rows) < 0 ? 1000 : 1; /* in a second */
    const double first =
        rint(column->values[sheet_first_value(column->values, rows)] * SECONDS_PER_DAY * steps);
    for (int row = 0; row < rows; row++)
        column->values[row] = (rint(column->values[row] * SECONDS_PER_DAY * steps) - first) / steps;
    column->start = first / steps - (long double)SERIAL_OF_1970 * SECONDS_PER_DAY;
    char origin[sizeof "2024-03-09 22:00:00"];
    const time_t seconds = (time_t)column->start;
    strftime(origin, sizeof origin, "%Y-%m-%d %H:%M:%S", gmtime_r(&seconds, &(struct tm){0}));
    *column = (SheetColumn){column->name,   column->cells,
                            column->values, {.origin = arena_printf(arena, "%s", origin)},
                            STAMPS_DATED,   column->start};
}
