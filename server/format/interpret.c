#include "format/interpret.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/names.h"
#include "base/numbers.h"
#include "bounds.h"
#include "common/problem.h"
#include "format/heading.h"
#include "format/serial_dates.h"
#include "format/side_by_side.h"
#include "format/time_columns.h"

typedef struct {
    Arena *arena;
    Sheet *sheet;
    Conventions stated;
    Error *error;
} Interpreter;

/* One column, read by one parser under each convention. */
typedef struct {
    double *values[MOST_CONVENTIONS];
    long double starts[MOST_CONVENTIONS]; /* of stamps, whose values count from there */
    unsigned fitting;                     /* a bit per convention that fits every cell */
    int rows_read;                        /* by the convention that got furthest */
    int first_filled;
} ParsedColumn;

enum { BOTH_MARKS = (1U << DECIMAL_MARK_COUNT) - 1 };

/* Returns whether the convention mattered. */
static bool parse_under(const char **cells, int rows, CellParser *parse, int convention,
                        ParsedColumn *parsed) {
    double *values = parsed->values[convention];
    bool mattered = false;
    int row = 0;
    for (; row < rows; row++) {
        long double value = NAN;
        const CellFit fit = cell_is_missing(cells[row]) ? FITS_ALWAYS : parse(cells[row], convention, &value);
        mattered |= fit != FITS_ALWAYS;
        if (!fit)
            break;
        if (row == parsed->first_filled)
            parsed->starts[convention] = value;
        values[row] = parse == cell_number ? (double)value
                                           : sheet_round_time((double)(value - parsed->starts[convention]));
    }
    parsed->rows_read = max_int(parsed->rows_read, row);
    parsed->fitting |= (unsigned)(row == rows) << convention;
    return mattered;
}

static ParsedColumn parse_column(const Interpreter *in, const char **cells, CellParser *parse,
                                 int conventions, int stated) {
    const int rows = in->sheet->rows;
    ParsedColumn parsed = {0};
    while (parsed.first_filled < rows && cell_is_missing(cells[parsed.first_filled]))
        parsed.first_filled++;
    double *spare = NULL;
    for (int convention = 0, settled = -1; convention < conventions; convention++) {
        if (stated != CONVENTION_UNKNOWN && convention != stated)
            continue;
        if (settled >= 0) {
            parsed.values[convention] = parsed.values[settled];
            parsed.fitting |= 1U << convention;
            continue;
        }
        parsed.values[convention] = spare ? spare : RESERVE(in->arena, double, rows);
        if (!parse_under(cells, rows, parse, convention, &parsed))
            settled = convention;
        spare = parsed.fitting >> convention & 1U ? NULL : parsed.values[convention];
    }
    return parsed;
}

static int first_convention(unsigned conventions) {
    return __builtin_ctz(conventions);
}

/* The first row that has two readings, or -1. */
static int row_in_doubt(const ParsedColumn *parsed, int rows) {
    const int first = first_convention(parsed->fitting);
    for (int row = 0; parsed->fitting >> first > 1 && row < rows; row++)
        for (int other = first + 1; other < MOST_CONVENTIONS; other++)
            if (parsed->fitting >> other & 1U &&
                islessgreater(parsed->values[first][row], parsed->values[other][row]))
                return row;
    return -1;
}

/* The cells without a unit that all the numbers have, and with nothing in place of words. NULL if there are
 * no numbers, or other cells, or if unknown words are as many as the numbers. */
static const char **bare_numbers(const Interpreter *in, const SheetColumn *column, ColumnNotes *notes) {
    const int rows = in->sheet->rows;
    int numbers = 0, zeros = 0, words = 0;
    const char **bare = NULL, *first_unit = NULL;
    for (int row = 0; row < rows && !bare; row++)
        if (cell_has_digits(column->cells[row]))
            bare = RESERVE(in->arena, const char *, rows);
    for (int row = 0; bare && row < rows; row++) {
        const char *cell = column->cells[row];
        const CellKind kind = cell_kind(cell);
        bare[row] = "";
        if (strcmp(cell, "0") == 0) { /* which needs no unit */
            bare[row] = cell;
            zeros++;
        } else if (kind == CELL_NUMBER) {
            const char *unit = cell_unit(cell);
            bare[row] = unit ? arena_printf(in->arena, "%.*s", (int)(unit - cell), cell) : cell;
            if (unit)
                cell_skip_space(&unit);
            if (numbers++ == 0)
                first_unit = unit;
            if (strcmp(unit ? unit : "", first_unit ? first_unit : "") != 0)
                return NULL;
        } else if (kind != CELL_MISSING && !cell_is_fault(cell)) {
            if (cell_has_digits(cell))
                return NULL;
            if (words++ == 0)
                notes->word = sheet_quote(in->arena, in->sheet, column, row);
        }
    }
    notes->unit = first_unit;
    return words < numbers + zeros ? bare : NULL;
}

static ParsedColumn parse_numbers(const Interpreter *in, SheetColumn *column) {
    const int stated = in->stated.decimal_mark;
    const ParsedColumn plain = parse_column(in, column->cells, cell_number, DECIMAL_MARK_COUNT, stated);
    ColumnNotes notes = {0};
    const char **bare =
        plain.fitting || heading_is_trajectory(column->name) ? NULL : bare_numbers(in, column, &notes);
    if (!bare)
        return plain;
    const ParsedColumn cleaned = parse_column(in, bare, cell_number, DECIMAL_MARK_COUNT, stated);
    if (cleaned.fitting)
        column->notes = notes;
    return cleaned;
}

/* `evidence` has a bit for each decimal mark that some column of the sheet cannot do without. */
static bool settle_numbers(const Interpreter *in, SheetColumn *column, const ParsedColumn *numbers,
                           unsigned evidence) {
    const int row = row_in_doubt(numbers, in->sheet->rows);
    if (row >= 0 && !evidence && !in->sheet->semicolons && !strchr(column->cells[row], ','))
        evidence = 1U << DECIMAL_POINT;
    if (row >= 0 && (!evidence || evidence == BOTH_MARKS))
        return problem_set(in->error, PROBLEM_AMBIGUOUS_VALUE,
                           "%s in column '%.64s', which may be %.10g or %.10g; "
                           "add ?decimal=point or ?decimal=comma to say which",
                           sheet_quote(in->arena, in->sheet, column, row), column->name,
                           numbers->values[DECIMAL_POINT][row], numbers->values[DECIMAL_COMMA][row]);
    column->values = numbers->values[first_convention(row < 0 ? numbers->fitting : evidence)];
    return true;
}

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
    const char *parts = "", *options = "";
    for (int order = 0; order < DATE_ORDER_COUNT; order++)
        if (dates->fitting >> order & 1U) {
            const char *conjunction = *parts ? " or " : "";
            parts = arena_printf(in->arena, "%s%sthe %s", parts, conjunction, PARTS[order]);
            options = arena_printf(in->arena, "%s%s?dates=%s_first", options, conjunction, PARTS[order]);
        }
    return problem_set(in->error, PROBLEM_AMBIGUOUS_VALUE,
                       "%s in column '%.64s', and no date there shows whether %s comes first; add %s",
                       sheet_quote(in->arena, in->sheet, column, row), column->name, parts, options);
}

/* The first row whose time is negative or past `limit`, or -1. */
static int row_outside(const double *times, int rows, long double start, long double limit) {
    for (int row = 0; row < rows; row++)
        if (start + times[row] < 0 || start + times[row] > limit)
            return row;
    return -1;
}

/* Two fields are hours and minutes if they can be a time of day. */
static bool settle_clock(const Interpreter *in, SheetColumn *column, const ParsedColumn *clock) {
    const int rows = in->sheet->rows, form = first_convention(clock->fitting);
    const int past_day = row_outside(clock->values[form], rows, clock->starts[form], SECONDS_PER_DAY + 1);
    const int in_doubt = past_day < 0 ? -1 : row_in_doubt(clock, rows);
    if (in_doubt >= 0)
        return problem_set(in->error, PROBLEM_AMBIGUOUS_VALUE,
                           "%s in column '%.64s', which may be hours and minutes or minutes and seconds; "
                           "add ?clock=hours_minutes or ?clock=minutes_seconds to say which",
                           sheet_quote(in->arena, in->sheet, column, max_int(in_doubt, past_day)),
                           column->name);
    const bool of_hour = form == MINUTES_SECONDS &&
                         row_outside(clock->values[form], rows, clock->starts[form], SECONDS_PER_HOUR) < 0;
    const bool zoned =
        strpbrk(column->cells[clock->first_filled] + 1, "+-"); /* so it may fall on either day */
    take_stamps(column, clock,
                of_hour                 ? STAMPS_OF_HOUR
                : past_day < 0 || zoned ? STAMPS_OF_DAY
                                        : STAMPS_ELAPSED);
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
    return parse_column(in, column->cells, stamp_clock, CLOCK_FORM_COUNT, in->stated.clock_form);
}

/* 10.11.12 is a time if it follows a date, and else a date. */
static bool settle_other(const Interpreter *in, SheetColumn *column, const ParsedColumn *numbers) {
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

/* A label such as 007 or 1.10 would not come back as it was written. */
static int row_of_odd_label(const SheetColumn *column, int rows) {
    enum { EXACT_DIGITS = 15 };
    for (int row = 0; row < rows; row++) {
        const char *cell = column->cells[row];
        const size_t length = strlen(cell);
        const bool padded = cell[0] == '0' && isdigit((unsigned char)cell[1]);
        const bool whole = column->values[row] == rint(column->values[row]);
        if (!isnan(column->values[row]) && (padded || strspn(cell, "0123456789") > EXACT_DIGITS ||
                                            (!whole && cell[length - 1] == '0' && !strpbrk(cell, "eE"))))
            return row;
    }
    return -1;
}

/* Labels stay as they were written, unless they are plain numbers. */
static bool settle_labels(const Interpreter *in, SheetColumn *column, const ParsedColumn *numbers,
                          unsigned evidence) {
    if (numbers->fitting && !settle_numbers(in, column, numbers, evidence))
        return false;
    const int row = numbers->fitting ? row_of_odd_label(column, in->sheet->rows) : numbers->rows_read;
    if (row >= 0) {
        column->values = NULL;
        column->notes.not_numeric =
            arena_printf(in->arena, "%s, a label", sheet_quote(in->arena, in->sheet, column, row));
    }
    return true;
}

static bool has_only_digits(const SheetColumn *column, int rows, size_t count) {
    if (!column->cells || !column->values || column->stamps)
        return false;
    for (int row = 0; row < rows; row++)
        if (strspn(column->cells[row], "0123456789") != count || column->cells[row][count])
            return false;
    return true;
}

/* 20240309 is a number unless a time follows it, and 235000 unless it is called a time and follows a date. */
static void settle_digit_stamps(const Interpreter *in, SheetColumn *date, SheetColumn *time) {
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

/* They are days to some users, and stand for dates to others. */
static bool settle_serial_dates(const Interpreter *in, SheetColumn *column) {
    const int rows = in->sheet->rows, stated = in->stated.date_order;
    if (!in->sheet->header_line || stated == DATES_NUMBERS || !could_be_serial_dates(column, rows))
        return true;
    const bool before_clock =
        column + 1 < in->sheet->columns + in->sheet->column_count && column[1].stamps == STAMPS_OF_DAY;
    const int row = row_of_serial_time(column, rows);
    if (stated == DATES_SERIAL || (before_clock && sheet_are_multiples(column->values, rows, 1)))
        take_serial_dates(in->arena, column, rows);
    return column->stamps || row < 0 ||
           problem_set(in->error, PROBLEM_AMBIGUOUS_VALUE,
                       "%s in column '%.64s', which looks like a spreadsheet's serial date; add "
                       "?dates=serial to count "
                       "seconds as for other dates, or ?dates=numbers to keep the days",
                       sheet_quote(in->arena, in->sheet, column, row), column->name);
}

static bool is_unsettled(const SheetColumn *column) {
    return !column->values && !column->notes.not_numeric;
}

static bool settle_columns(const Interpreter *in) {
    const Sheet *sheet = in->sheet;
    ParsedColumn *numbers = NEW(in->arena, ParsedColumn, sheet->column_count);
    unsigned evidence = 0;
    for (int i = 0; i < sheet->column_count; i++) {
        if (is_unsettled(&sheet->columns[i]))
            numbers[i] = parse_numbers(in, &sheet->columns[i]);
        if (numbers[i].fitting != BOTH_MARKS)
            evidence |= numbers[i].fitting;
    }
    for (int i = 0; i < sheet->column_count; i++) {
        SheetColumn *column = &sheet->columns[i];
        if (is_unsettled(column) &&
            !(heading_is_trajectory(column->name) ? settle_labels(in, column, &numbers[i], evidence)
              : numbers[i].fitting                ? settle_numbers(in, column, &numbers[i], evidence)
                                                  : settle_other(in, column, &numbers[i])))
            return false;
        if (i > 0)
            settle_digit_stamps(in, column - 1, column);
    }
    for (int i = 0; i < sheet->column_count; i++)
        if (!settle_serial_dates(in, &sheet->columns[i]))
            return false;
    return true;
}

static bool check_names(Arena *arena, const Sheet *sheet, Error *error) {
    const NameIndex names = names_index(arena, NAMES(sheet->columns, sheet->column_count));
    for (int i = 0; i < sheet->column_count; i++) {
        const char *name = sheet->columns[i].name;
        if (strlen(name) > MAX_LABEL_BYTES)
            return error_set(error, ERROR_TOO_LARGE,
                             "the name of column %d is longer than %d bytes; shorten it", i + 1,
                             MAX_LABEL_BYTES);
        if (sheet->header_line && index_find(names, name) != i)
            return error_set(error, ERROR_INVALID,
                             "the header on line %d names two columns '%.64s'; rename one",
                             sheet->header_line, name);
    }
    return true;
}

bool sheet_interpret(Arena *arena, Sheet *sheet, Conventions conventions, Error *error) {
    if (!settle_columns(&(Interpreter){arena, sheet, conventions, error}))
        return false;
    complete_times(arena, sheet);
    return merge_side_by_side(arena, sheet, error) && check_names(arena, sheet, error);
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
