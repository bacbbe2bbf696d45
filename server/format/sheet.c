#include "format/sheet.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bounds.h"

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

const char *sheet_quote(Arena *arena, const Sheet *sheet, const SheetColumn *column, int row) {
    return arena_printf(arena, "%s %d has '%.40s'",
                        !sheet->lines        ? "item"
                        : sheet->counts_rows ? "row"
                                             : "line",
                        sheet->lines ? sheet->lines[row] : row, column->cells[row]);
}

bool sheet_are_multiples(const double *values, int rows, double step) {
    for (int row = 0; row < rows; row++)
        if (fabs(fmod(values[row], step)) > 0)
            return false;
    return true;
}

int sheet_first_value(const double *values, int rows) {
    int row = 0;
    while (row < rows && isnan(values[row]))
        row++;
    return row;
}

static int compare_rows(const void *a, const void *b, void *cells) {
    const int first = *(const int *)a, second = *(const int *)b;
    const int order = strcmp(((const char **)cells)[first], ((const char **)cells)[second]);
    return order ? order : first - second;
}

double *sheet_number_labels(Arena *arena, const char **cells, int rows) {
    int *sorted = RESERVE(arena, int, rows);
    for (int row = 0; row < rows; row++)
        sorted[row] = row;
    qsort_r(sorted, (size_t)rows, sizeof *sorted, compare_rows, cells);
    double *values = RESERVE(arena, double, rows);
    for (int i = 0; i < rows; i++) {
        const int row = sorted[i];
        const bool repeated = i > 0 && strcmp(cells[row], cells[sorted[i - 1]]) == 0;
        values[row] = !*cells[row] ? NAN : repeated ? values[sorted[i - 1]] : (double)row;
    }
    return values;
}
