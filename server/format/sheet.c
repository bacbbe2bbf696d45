#include "format/sheet.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "bounds.h"

/* One column, read by one parser under each convention. */
typedef struct {
    double *values[CONVENTION_COUNT];
    int rows_read[CONVENTION_COUNT]; /* before the first cell that does not fit */
    unsigned fitting;                /* a bit per convention that fits every cell */
    int first_filled;
} ParsedColumn;

enum { BOTH_FIT = (1U << CONVENTION_COUNT) - 1 };

bool sheet_check_size(int column_count, int rows, Error *error) {
    if (column_count == 0 || rows == 0)
        return error_set(error, ERROR_INVALID, "the data set is empty; it needs named columns and a row");
    if (column_count > MAX_COLUMNS || (long)column_count * rows > MAX_CELLS)
        return error_set(
            error, ERROR_TOO_LARGE,
            "%d columns of %d rows are past the limit of %d columns and %d cells; split the data",
            column_count, rows, MAX_COLUMNS, MAX_CELLS);
    return true;
}

static const char *place_of(Arena *arena, const Sheet *sheet, int row) {
    return sheet->lines ? arena_printf(arena, "line %d", sheet->lines[row])
                        : arena_printf(arena, "item %d", row);
}

static ParsedColumn parse_column(Arena *arena, const char **cells, int rows, CellParser *parse,
                                 int only_convention) {
    ParsedColumn result = {0};
    while (result.first_filled < rows && cell_is_missing(cells[result.first_filled]))
        result.first_filled++;
    for (int convention = 0; convention < CONVENTION_COUNT; convention++) {
        if (only_convention != CONVENTION_UNKNOWN && convention != only_convention)
            continue;
        double *values = result.values[convention] = RESERVE(arena, double, rows);
        long double origin = 0;
        int row = 0;
        for (; row < rows; row++) {
            long double value = NAN;
            if (!cell_is_missing(cells[row]) && !parse(cells[row], convention, &value))
                break;
            if (parse == cell_stamp && row == result.first_filled)
                origin = value;
            /* Rounding to microseconds drops the noise of subtracting two large stamps. */
            values[row] = (double)(parse == cell_stamp ? roundl((value - origin) * 1e6L) / 1e6L : value);
        }
        result.rows_read[convention] = row;
        result.fitting |= (unsigned)(row == rows) << convention;
    }
    return result;
}

static int furthest_row(const ParsedColumn *parsed) {
    return max_int(parsed->rows_read[0], parsed->rows_read[1]);
}

/* The first row that has two readings, or -1. */
static int row_in_doubt(const ParsedColumn *parsed, int rows) {
    if (parsed->fitting == BOTH_FIT)
        for (int row = 0; row < rows; row++)
            if (islessgreater(parsed->values[0][row], parsed->values[1][row]))
                return row;
    return -1;
}

static void take_values(SheetColumn *column, const ParsedColumn *parsed, unsigned conventions) {
    column->values = parsed->values[conventions & 1U ? 0 : 1];
    column->cells = NULL;
}

/* `evidence` has a bit for each decimal mark that some column of the sheet cannot do without. */
static bool settle_numbers(Arena *arena, const Sheet *sheet, SheetColumn *column, const ParsedColumn *numbers,
                           unsigned evidence, Error *error) {
    const int row = row_in_doubt(numbers, sheet->rows);
    if (row >= 0 && !evidence && !sheet->semicolons && !strchr(column->cells[row], ','))
        evidence = 1U << DECIMAL_POINT;
    if (row >= 0 && (!evidence || evidence == BOTH_FIT))
        return error_set(error, ERROR_INVALID,
                         "%s has '%.40s' in column '%.64s', which may be %.10g or %.10g; "
                         "add ?decimal=point or ?decimal=comma to say which",
                         place_of(arena, sheet, row), column->cells[row], column->name,
                         numbers->values[DECIMAL_POINT][row], numbers->values[DECIMAL_COMMA][row]);
    take_values(column, numbers, row < 0 ? numbers->fitting : evidence);
    return true;
}

static bool settle_stamps(Arena *arena, const Sheet *sheet, SheetColumn *column, const ParsedColumn *stamps,
                          Error *error) {
    const int row = row_in_doubt(stamps, sheet->rows);
    if (row >= 0)
        return error_set(error, ERROR_INVALID,
                         "%s has '%.40s' in column '%.64s', and no date there shows whether the day or the "
                         "month comes first; add ?dates=day_first or ?dates=month_first",
                         place_of(arena, sheet, row), column->cells[row], column->name);
    column->origin = column->cells[stamps->first_filled];
    take_values(column, stamps, stamps->fitting);
    return true;
}

static bool settle_other(Arena *arena, const Sheet *sheet, SheetColumn *column, const ParsedColumn *numbers,
                         int date_order, Error *error) {
    const ParsedColumn stamps = parse_column(arena, column->cells, sheet->rows, cell_stamp, date_order);
    if (stamps.fitting)
        return settle_stamps(arena, sheet, column, &stamps, error);
    const int row = max_int(furthest_row(numbers), furthest_row(&stamps));
    column->not_numeric =
        arena_printf(arena, "%s has '%.40s', not a %s%s", place_of(arena, sheet, row), column->cells[row],
                     row > furthest_row(numbers) ? "date or time" : "number",
                     cell_is_value(column->cells[row]) ? " written like the others" : "");
    return true;
}

bool sheet_interpret(Arena *arena, Sheet *sheet, Conventions conventions, Error *error) {
    ParsedColumn *numbers = NEW(arena, ParsedColumn, sheet->column_count);
    unsigned evidence = 0;
    for (int i = 0; i < sheet->column_count; i++) {
        const SheetColumn *column = &sheet->columns[i];
        if (strlen(column->name) > MAX_LABEL_BYTES)
            return error_set(error, ERROR_TOO_LARGE,
                             "the name of column %d is longer than %d bytes; shorten it", i + 1,
                             MAX_LABEL_BYTES);
        if (!column->values && !column->not_numeric)
            numbers[i] =
                parse_column(arena, column->cells, sheet->rows, cell_number, conventions.decimal_mark);
        if (numbers[i].fitting != BOTH_FIT)
            evidence |= numbers[i].fitting;
    }
    for (int i = 0; i < sheet->column_count; i++) {
        SheetColumn *column = &sheet->columns[i];
        if (column->values || column->not_numeric)
            continue;
        if (!(numbers[i].fitting
                  ? settle_numbers(arena, sheet, column, &numbers[i], evidence, error)
                  : settle_other(arena, sheet, column, &numbers[i], conventions.date_order, error)))
            return false;
    }
    return true;
}
