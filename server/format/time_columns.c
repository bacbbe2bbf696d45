#include "format/time_columns.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"
#include "format/heading.h"
#include "format/stamp.h"

bool column_holds_days(const SheetColumn *column, int rows) {
    return column->stamps == STAMPS_DATED && !heading_is_trajectory(column->name) &&
           fmodl(column->start, SECONDS_PER_DAY) == 0 &&
           sheet_are_multiples(column->values, rows, SECONDS_PER_DAY);
}

/* A stopwatch starts at zero, and runs on when the date changes. */
static bool is_stopwatch(const SheetColumn *clock, const double *days, int rows) {
    bool rises = clock->start == 0, same_day = false;
    for (int row = 1; rises && row < rows; row++) {
        rises = clock->values[row] > clock->values[row - 1];
        same_day |= days[row] == days[row - 1];
    }
    return rises && same_day && days[rows - 1] > days[0];
}

static bool is_time_of_day(const SheetColumn *column) {
    return column->stamps == STAMPS_OF_DAY && !heading_is_duration(column->name);
}

/* A date may be written only where it changes. */
static bool add_date(Arena *arena, int rows, const SheetColumn *date, SheetColumn *clock) {
    const int first = sheet_first_value(clock->values, rows),
              first_date = sheet_first_value(date->values, rows);
    if (first_date > first || first == rows)
        return false;
    int dated = first_date;
    for (int row = dated; row <= first; row++)
        dated = isnan(date->values[row]) ? dated : row;
    const double first_day = date->values[dated];
    double day = first_day;
    for (int row = first; row < rows; row++) {
        day = isnan(date->values[row]) ? day : date->values[row];
        clock->values[row] = sheet_round_time(clock->values[row] + (day - first_day));
    }
    const char *text = date->cells && dated > first_date ? date->cells[dated] : date->notes.origin,
               *colon = strchr(text, ':');
    int length =
        colon ? (int)(colon - text) : (int)strlen(text); /* without a midnight, as spreadsheets add */
    while (colon && length > 0 && !strchr("T ", text[length]))
        length--;
    clock->notes.origin = arena_printf(arena, "%.*s %s", length, text, clock->notes.origin);
    clock->start += date->start + first_day;
    clock->stamps = STAMPS_DATED;
    return true;
}

static void share_times(const SheetColumn *from, SheetColumn *to) {
    *to = (SheetColumn){to->name, to->cells, from->values, from->notes, from->stamps, from->start};
}

/* From a year, a month and a day in the three columns from `year` on. It has no values if they are not. */
static SheetColumn date_from_parts(Arena *arena, const SheetColumn *year, int rows) {
    enum { EARLIEST_YEAR = 1900, LATEST_YEAR = 2200 };
    SheetColumn date = {.name = "", .stamps = STAMPS_DATED};
    for (const SheetColumn *part = year; part < year + 3; part++)
        if (!part->values || part->stamps)
            return date;
    if (!(EARLIEST_YEAR <= year->values[0] && year->values[0] <= LATEST_YEAR))
        return date;
    double *days = RESERVE(arena, double, rows);
    for (int row = 0; row < rows; row++) {
        char text[64];
        long double seconds;
        snprintf(text, sizeof text, "%g-%02g-%02g", year[0].values[row], year[1].values[row],
                 year[2].values[row]);
        if (!stamp_date(text, YEAR_FIRST, &seconds))
            return date;
        if (row == 0) {
            date.start = seconds;
            date.notes.origin = arena_printf(arena, "%s", text);
        }
        days[row] = (double)(seconds - date.start);
    }
    date.values = days;
    return date;
}

/* Such as "9. März 2024" or "09-mrt-24": two numbers or more, with a year or in three parts. */
static bool looks_like_date(const char *cell) {
    int numbers = 0, parts = 0;
    bool year = false;
    for (const char *at = cell; *at; at += *at && !cell_is_letter(*at) && !strchr(DIGITS, *at)) {
        const size_t digits = strspn(at, DIGITS);
        parts += digits > 0 || cell_is_letter(*at);
        numbers += digits > 0;
        year |= digits == 4 && (strncmp(at, "19", 2) == 0 || strncmp(at, "20", 2) == 0);
        at += digits;
        while (!digits && cell_is_letter(*at))
            at++;
    }
    return numbers >= 2 && (year || (parts == 3 && !cell_is_letter(*cell)));
}

/* Such as "klo 23:50" or "23u50": a short cell whose first numbers could be an hour and its minutes. */
static bool looks_like_time(const char *cell) {
    enum { LONGEST = 24, LONGEST_MARK = 3 }; /* bytes; the second for one character */
    const char *hour = cell + strcspn(cell, DIGITS), *mark = hour + strspn(hour, DIGITS),
               *minutes = mark + strcspn(mark, DIGITS);
    return strlen(cell) <= LONGEST && mark - hour <= 2 && minutes - mark <= LONGEST_MARK &&
           !strchr("./-", *mark) && strspn(minutes, DIGITS) == 2 && *minutes < '6';
}

static bool changes(const SheetColumn *text, int rows) {
    for (int row = 1; row < rows; row++)
        if (*text->cells[row] && strcmp(text->cells[row], text->cells[0]) != 0)
            return true;
    return false;
}

typedef struct {
    const char *name, *example;
    bool (*resembles)(const char *cell);
} StampPart;

static const StampPart DATES = {"dates", "2024-03-09", looks_like_date},
                       TIMES = {"times", "23:50:00", looks_like_time};

/* Half of a moment would be silently wrong, if the other half is beside it and could not be read. */
static void refuse_half(Arena *arena, const Sheet *sheet, int index, StampPart own, StampPart other) {
    SheetColumn *half = &sheet->columns[index];
    for (int i = index == 0 ? 1 : index - 1; i <= index + 1 && i < sheet->column_count; i += 2) {
        const SheetColumn *text = &sheet->columns[i];
        if (!half->values || !half->cells || text->values || heading_is_trajectory(text->name) ||
            !other.resembles(text->cells[0]) || !changes(text, sheet->rows))
            continue;
        *half = (SheetColumn){half->name, .cells = half->cells};
        half->notes.not_numeric =
            arena_printf(arena, "the %s need the %s in '%.64s', where %.120s; write them like %s", own.name,
                         other.name, text->name, text->notes.not_numeric, other.example);
    }
}

/* They tell apart the rows of one second, which a measurement in milliseconds would not. */
static void add_milliseconds(int rows, const SheetColumn *part, SheetColumn *stamps) {
    if (!part->values || part->stamps || !heading_is_milliseconds(part->name) ||
        !sheet_are_multiples(stamps->values, rows, 1))
        return;
    bool needed = false;
    for (int row = 0; row < rows; row++) {
        const bool same_second = row > 0 && stamps->values[row] == stamps->values[row - 1];
        if (!(0 <= part->values[row] && part->values[row] < 1000) ||
            (same_second && part->values[row] < part->values[row - 1]))
            return;
        needed |= same_second && part->values[row] > part->values[row - 1];
    }
    for (int row = 0; needed && row < rows; row++)
        stamps->values[row] = sheet_round_time(stamps->values[row] + part->values[row] / 1000);
}

/* Whether one block of labels ends before this row, and another begins. */
static bool starts_run(const Sheet *sheet, int row) {
    for (const SheetColumn *column = sheet->columns; column < sheet->columns + sheet->column_count;
         column++) {
        const char **cells = column->cells;
        if (column->values
                ? heading_is_trajectory(column->name) && column->values[row] != column->values[row - 1]
                : strcmp(cells[row], cells[row - 1]) != 0 && row >= 2 && row + 1 < sheet->rows &&
                      strcmp(cells[row - 1], cells[row - 2]) == 0 && strcmp(cells[row], cells[row + 1]) == 0)
            return true;
    }
    return false;
}

/* Only if that leaves no step unlike the others. Otherwise the time goes back, which a request refuses. */
static void count_turns(const Sheet *sheet, double *times, double period) {
    double longest = 0, longest_turn = -INFINITY;
    for (int row = 1; row < sheet->rows; row++) {
        const double step = times[row] - times[row - 1];
        if (isnan(times[row - 1]) && !isnan(times[row]))
            return;
        if (step < 0 && starts_run(sheet, row))
            return;
        if (step < 0)
            longest_turn = fmax(longest_turn, step + period);
        else
            longest = fmax(longest, step);
    }
    if (longest_turn < 0 || longest_turn > fmin(2 * longest, period / 2) || longest > period / 2)
        return;
    double turns = 0, last = times[0];
    for (int row = 1; row < sheet->rows; row++) {
        turns += times[row] < last;
        last = times[row];
        times[row] = sheet_round_time(last + turns * period);
    }
}

static void complete_clock(Arena *arena, const Sheet *sheet, int index) {
    SheetColumn *clock = &sheet->columns[index];
    const SheetColumn date = index >= 3 ? date_from_parts(arena, clock - 3, sheet->rows) : (SheetColumn){0};
    if (date.values && add_date(arena, sheet->rows, &date, clock))
        return;
    refuse_half(arena, sheet, index, TIMES, DATES);
    if (clock->values)
        count_turns(sheet, clock->values, SECONDS_PER_DAY);
}

/* The nearest pairs first; and of two as near, in the order that the first pair has. */
static void join_dates(Arena *arena, const Sheet *sheet) {
    const int count = sheet->column_count;
    bool *single = RESERVE(arena, bool, count);
    int side = 0;
    for (int i = 0; i < count; i++) {
        single[i] = column_holds_days(&sheet->columns[i], sheet->rows);
        side = side ? side : single[i] - is_time_of_day(&sheet->columns[i]);
    }
    for (int turn = 2; side && turn < 2 * count; turn++) {
        const int offset = turn / 2 * (turn % 2 ? -side : side);
        for (int i = max_int(0, -offset); i < min_int(count, count - offset); i++) {
            SheetColumn *date = &sheet->columns[i], *clock = date + offset;
            if (single[i] && is_time_of_day(clock) && !is_stopwatch(clock, date->values, sheet->rows) &&
                add_date(arena, sheet->rows, date, clock)) {
                share_times(clock, date);
                single[i] = false;
            }
        }
    }
}

void complete_times(Arena *arena, Sheet *sheet) {
    join_dates(arena, sheet);
    for (int i = 0; i < sheet->column_count; i++) {
        SheetColumn *column = &sheet->columns[i];
        if (is_time_of_day(column))
            complete_clock(arena, sheet, i);
        else if (column_holds_days(column, sheet->rows))
            refuse_half(arena, sheet, i, DATES, TIMES);
        else if (column->stamps == STAMPS_OF_HOUR)
            count_turns(sheet, column->values, SECONDS_PER_HOUR);
        if (column->stamps && i + 1 < sheet->column_count)
            add_milliseconds(sheet->rows, column + 1, column);
    }
}
