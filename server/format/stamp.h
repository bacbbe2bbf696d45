/* Reads dates, times of day and elapsed times, in seconds. */
#pragma once

#include "format/cell.h"

typedef enum { DAY_FIRST, MONTH_FIRST, YEAR_FIRST, DATE_ORDER_COUNT } DateOrder;
/* What the two fields of 12:30 are. */
typedef enum { HOURS_MINUTES, MINUTES_SECONDS, CLOCK_FORM_COUNT } ClockForm;

enum { SECONDS_PER_HOUR = 3600, SECONDS_PER_DAY = 24 * SECONDS_PER_HOUR };

/* A date, with or without a time; UTC unless it names an offset. Takes a DateOrder. */
CellParser stamp_date;
/* A time without a date: of day, or elapsed. Takes a ClockForm. */
CellParser stamp_clock;

/* Whether it starts with an amount such as "2 days" or "1h", so that it is no time of day. */
bool stamp_is_duration(const char *cell);

typedef enum { CELL_MISSING, CELL_WORD, CELL_NUMBER, CELL_STAMP } CellKind;

/* What it is under some convention. A number may have a unit. */
CellKind cell_kind(const char *cell);
