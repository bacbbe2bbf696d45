/* Reads one cell of a table: a number or a date-time stamp, as people write them. */
#pragma once

#include <stdbool.h>

/* Numbers and dates are each written in two ways that can be mistaken for each other. */
typedef enum { DECIMAL_POINT, DECIMAL_COMMA } DecimalMark;
typedef enum { DAY_FIRST, MONTH_FIRST } DateOrder;
enum { CONVENTION_COUNT = 2, CONVENTION_UNKNOWN = -1 };

/* The value is wider than a double so that a stamp keeps its fraction of a second. */
typedef bool CellParser(const char *cell, int convention, long double *value);

/* A finite number, perhaps with its thousands grouped. Takes a DecimalMark. */
CellParser cell_number;
/* A date, a time of day or both, in seconds; UTC unless it names an offset. Takes a DateOrder. */
CellParser cell_stamp;

/* Whether it is empty, or a mark such as "NA". */
bool cell_is_missing(const char *cell);
/* Whether it is a number or a stamp under any convention. */
bool cell_is_value(const char *cell);
