#include "format/stamp_columns.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "common/problem.h"
#include "format/heading.h"
#include "format/serial_dates.h"
#include "format/time_columns.h"

static void take_stamps(SheetColumn *column, const ParsedColumn *parsed, StampKind kind) {
    const int convention = first_convention(parsed->fitting);
    column->values = parsed->values[convention];
    column->notes = (ColumnNotes){.origin = column->cells[parsed->first_filled]};
    column->start = parsed->starts[convention];
    column->stamps = kind;
}

static bool settle_dates(const Interpreter *in, SheetColumn *column, const ParsedColumn *dates) {
    static const char *const PARTS[DATE_ORDER_COUNT] = {"day", "month", "year"};
    const int row = row_in_doubt(dates, in->sheet->rows);
    if (row < 0) {
        take_stamps(column, dates, STAMPS_DATED);
        return true;
    }
    const char *parts = "", *choices = "";
    for (int order = 0; order < DATE_ORDER_COUNT; order++)
        if (dates->fitting >> order & 1U) {
            parts = arena_printf(in->arena, "%s%sthe %s", parts, *parts ? " or " : "", PARTS[order]);
            choices = arena_printf(in->arena, "%s%s%s_first", choices, *choices ? " " : "", PARTS[order]);
        }
    problem_set(in->error, PROBLEM_AMBIGUOUS_VALUE,
                "%s in column '%.64s', and no date there shows whether %s comes first",
                sheet_quote(in->arena, in->sheet, column, row), column->name, parts);
    return problem_offer(in->error, "dates", choices);
}

/* The first row whose time is negative or past `limit`, or -1. */
static int row_outside(const double *times, int rows, long double start, long double limit) {
    for (int row = 0; row < rows; row++)
        if (start + times[row] < 0 || start + times[row] > limit)
            return row;
    return -1;
}

static bool refuse_clock(const Interpreter *in, const SheetColumn *column, int row) {
    problem_set(in->error, PROBLEM_AMBIGUOUS_VALUE,
                "%s in column '%.64s', which may be hours and minutes or minutes and seconds",
                sheet_quote(in->arena, in->sheet, column, row), column->name);
    return problem_offer(in->error, "clock", "hours_minutes minutes_seconds");
}

/* Two fields are hours and minutes if they can be a time of day, until check_time_of_day() has seen them. */
static bool settle_clock(const Interpreter *in, SheetColumn *column, const ParsedColumn *clock) {
    const int rows = in->sheet->rows, form = first_convention(clock->fitting);
    const int past_day = row_outside(clock->values[form], rows, clock->starts[form], SECONDS_PER_DAY + 1);
    const int in_doubt = past_day < 0 ? -1 : row_in_doubt(clock, rows);
    if (in_doubt >= 0)
        return refuse_clock(in, column, max_int(in_doubt, past_day));
    const bool of_hour = form == MINUTES_SECONDS &&
                         row_outside(clock->values[form], rows, clock->starts[form], SECONDS_PER_HOUR) < 0;
    const bool zoned =
        strpbrk(column->cells[clock->first_filled] + 1, "+-"); /* so it may fall on either day */
    take_stamps(column, clock,
                of_hour                 ? STAMPS_OF_HOUR
                : past_day < 0 || zoned ? STAMPS_OF_DAY
                                        : STAMPS_ELAPSED);
    /* Only seconds have a fraction, so the stored origin cannot be recalled as hours and minutes. */
    if (form == MINUTES_SECONDS &&
        stamp_clock(column->notes.origin, HOURS_MINUTES, &(long double){0}) == FITS_CONVENTION)
        column->notes.origin = arena_printf(in->arena, "%s.0", column->notes.origin);
    if (stamp_is_duration(column->notes.origin)) {
        for (int row = 0; row < rows; row++)
            column->values[row] = sheet_round_time((double)(column->start + column->values[row]));
        *column =
            (SheetColumn){column->name, column->cells, column->values, {.origin = "0 s"}, STAMPS_ELAPSED, 0};
    }
    return true;
}

static ParsedColumn parse_dates(const Interpreter *in, const SheetColumn *column) {
    const int order = in->stated.date_order;
    return parse_column(in, column->cells, stamp_date, DATE_ORDER_COUNT,
                        order < DATE_ORDER_COUNT ? order : CONVENTION_UNKNOWN);
}

static ParsedColumn parse_clock(const Interpreter *in, const SheetColumn *column) {
    ParsedColumn clock =
        parse_column(in, column->cells, stamp_clock, CLOCK_FORM_COUNT, in->stated.clock_form);
    const int headed = heading_clock_form(column->name);
    if (headed != CONVENTION_UNKNOWN && clock.fitting >> headed & 1U)
        clock.fitting = 1U << headed;
    return clock;
}

/* A stopwatch shows zero at its first reading or just before. So does a clock at midnight, but a day's log
 * goes on to the next. */
static bool may_be_stopwatch(const SheetColumn *clock, int rows) {
    double latest = 0, longest_step = 0, last = NAN;
    for (int row = 0; row < rows; row++)
        if (!isnan(clock->values[row])) {
            longest_step = fmax(longest_step, clock->values[row] - last);
            latest = fmax(latest, last = clock->values[row]);
        }
    const long double left = SECONDS_PER_DAY - (clock->start + latest);
    return (clock->start < SECONDS_PER_HOUR || clock->start == longest_step) && left > 0 &&
           left != longest_step;
}

bool check_time_of_day(const Interpreter *in, const SheetColumn *column) {
    const int rows = in->sheet->rows;
    if (column->stamps != STAMPS_OF_DAY || !column->cells || !column->values ||
        !(heading_is_duration(column->name) || may_be_stopwatch(column, rows)))
        return true;
    const ParsedColumn clock = parse_clock(in, column);
    const int row = clock.fitting ? row_in_doubt(&clock, rows) : -1;
    return row < 0 || refuse_clock(in, column, row);
}

/* 10.11.12 is a time if it follows a date, and else a date. */
bool settle_stamps(const Interpreter *in, SheetColumn *column, const ParsedColumn *numbers) {
    const bool after_date = column > in->sheet->columns && column_holds_days(column - 1, in->sheet->rows);
    const ParsedColumn dates = parse_dates(in, column);
    if (dates.fitting && !after_date)
        return settle_dates(in, column, &dates);
    const ParsedColumn clock = parse_clock(in, column);
    if (clock.fitting || dates.fitting)
        return clock.fitting ? settle_clock(in, column, &clock) : settle_dates(in, column, &dates);
    const int row = max_int(numbers->rows_read, max_int(dates.rows_read, clock.rows_read));
    column->notes.not_numeric =
        arena_printf(in->arena, "%s, not a %s%s", sheet_quote(in->arena, in->sheet, column, row),
                     row > numbers->rows_read ? "date or time" : "number",
                     cell_kind(column->cells[row]) != CELL_WORD ? " written like the others" : "");
    return true;
}

static bool has_only_digits(const SheetColumn *column, int rows, size_t count) {
    if (!column->cells || !column->values || column->stamps)
        return false;
    for (int row = 0; row < rows; row++)
        if (strspn(column->cells[row], DIGITS) != count || column->cells[row][count])
            return false;
    return true;
}

void settle_digit_stamps(const Interpreter *in, SheetColumn *date, SheetColumn *time) {
    const int rows = in->sheet->rows;
    const bool digit_time = heading_is_time(time->name) && has_only_digits(time, rows, strlen("235000"));
    if (!digit_time && time->stamps != STAMPS_OF_DAY)
        return;
    const bool digit_date =
        !heading_is_trajectory(date->name) && has_only_digits(date, rows, strlen("20240309"));
    const ParsedColumn dates = digit_date ? parse_dates(in, date) : (ParsedColumn){0},
                       clock = digit_time ? parse_clock(in, time) : (ParsedColumn){0};
    if ((digit_time && !clock.fitting) || !(dates.fitting || column_holds_days(date, rows)))
        return;
    if (digit_date)
        take_stamps(date, &dates, STAMPS_DATED);
    if (digit_time)
        take_stamps(time, &clock, STAMPS_OF_DAY);
}

bool settle_serial_dates(const Interpreter *in, SheetColumn *column) {
    const int rows = in->sheet->rows, stated = in->stated.date_order;
    if (!in->sheet->header_line || stated == DATES_NUMBERS || !could_be_serial_dates(column, rows))
        return true;
    const bool before_clock =
        column + 1 < in->sheet->columns + in->sheet->column_count && column[1].stamps == STAMPS_OF_DAY;
    const int row = row_of_serial_time(column, rows);
    if (stated == DATES_SERIAL || (before_clock && sheet_are_multiples(column->values, rows, 1)))
        take_serial_dates(in->arena, column, rows);
    if (column->stamps || row < 0)
        return true;
    problem_set(
        in->error, PROBLEM_AMBIGUOUS_VALUE,
        "%s in column '%.64s', which looks like a spreadsheet's serial date, but may be a number of days",
        sheet_quote(in->arena, in->sheet, column, row), column->name);
    return problem_offer(in->error, "dates", "serial numbers");
}

void column_recall_stamps(SheetColumn *column, int rows) {
    const char *origin = column->notes.origin;
    for (int order = 0; origin && !column->stamps && order < DATE_ORDER_COUNT; order++)
        if (stamp_date(origin, order, &column->start))
            column->stamps = STAMPS_DATED;
    if (!origin || column->stamps || stamp_is_duration(origin) ||
        !stamp_clock(origin, HOURS_MINUTES, &column->start))
        return;
    column->stamps = row_outside(column->values, rows, column->start, SECONDS_PER_DAY + 1) < 0
                         ? STAMPS_OF_DAY
                         : STAMPS_ELAPSED;
}
