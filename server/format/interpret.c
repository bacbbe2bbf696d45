#include "format/interpret.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/names.h"
#include "bounds.h"
#include "common/problem.h"
#include "format/heading.h"
#include "format/side_by_side.h"
#include "format/stamp_columns.h"
#include "format/time_columns.h"

enum { BOTH_MARKS = (1U << DECIMAL_MARK_COUNT) - 1 };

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
    if (row >= 0 && (!evidence || evidence == BOTH_MARKS)) {
        problem_set(in->error, PROBLEM_AMBIGUOUS_VALUE, "%s in column '%.64s', which may be %.10g or %.10g",
                    sheet_quote(in->arena, in->sheet, column, row), column->name,
                    numbers->values[DECIMAL_POINT][row], numbers->values[DECIMAL_COMMA][row]);
        return problem_offer(in->error, "decimal", "point comma");
    }
    column->values = numbers->values[first_convention(row < 0 ? numbers->fitting : evidence)];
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
        if (!isnan(column->values[row]) && (padded || strspn(cell, DIGITS) > EXACT_DIGITS ||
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
                                                  : settle_stamps(in, column, &numbers[i])))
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
    const Interpreter in = {arena, sheet, conventions, error};
    if (!settle_columns(&in))
        return false;
    complete_times(arena, sheet);
    for (int i = 0; i < sheet->column_count; i++)
        if (!check_time_of_day(&in, &sheet->columns[i]))
            return false;
    return merge_side_by_side(arena, sheet, error) && check_names(arena, sheet, error);
}
