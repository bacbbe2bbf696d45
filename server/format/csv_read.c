#include "format/csv_read.h"

#include <string.h>

#include "base/names.h"
#include "base/numbers.h"
#include "bounds.h"
#include "common/text.h"
#include "format/csv_split.h"

static const char *cell_at(const CsvRecord *record, int column) {
    return column < record->count ? record->cells[column] : "";
}

static int count_filled(const CsvRecord *record) {
    int filled = 0;
    for (int i = 0; i < record->count; i++)
        filled += *record->cells[i] != '\0';
    return filled;
}

static bool has_values(const CsvRecord *record) {
    for (int i = 0; i < record->count; i++)
        if (cell_is_value(record->cells[i]))
            return true;
    return false;
}

static bool is_word(const char *cell) {
    return !cell_is_missing(cell) && !cell_is_value(cell);
}

static bool has_words(const CsvRecord *record) {
    for (int i = 0; i < record->count; i++)
        if (is_word(record->cells[i]))
            return true;
    return false;
}

static bool could_be_header(const CsvRecord *record) {
    return count_filled(record) > 1 && has_words(record) && !has_values(record);
}

static bool could_be_data(const CsvRecord *record) {
    return !record->comment && record->count > 1 && has_values(record);
}

/* The first record with values, and with no word in a column that mostly holds values; or -1. That passes
 * over details of the export, such as "Samples,500". */
static int find_first_data(CsvRecords records) {
    const int count = min_int(records.count, MAX_PREAMBLE_ROWS + 1);
    int lead_of_values[MAX_COLUMNS] = {0};
    for (const CsvRecord *record = records.items; record < records.items + count; record++)
        if (could_be_data(record))
            for (int k = 0; k < min_int(record->count, MAX_COLUMNS); k++)
                if (!cell_is_missing(record->cells[k]))
                    lead_of_values[k] += cell_is_value(record->cells[k]) ? 1 : -1;
    for (int i = 0; i < count; i++) {
        const CsvRecord *record = &records.items[i];
        bool fits = could_be_data(record);
        for (int k = 0; fits && k < min_int(record->count, MAX_COLUMNS); k++)
            fits = lead_of_values[k] <= 0 || !is_word(record->cells[k]);
        if (fits)
            return i;
    }
    return -1;
}

/* The last record before `end` that could be the header and is, or is not, a comment; or -1. */
static int find_header_before(CsvRecords records, int end, bool comment) {
    while (--end >= 0)
        if (records.items[end].comment == comment && could_be_header(&records.items[end]))
            break;
    return end;
}

/* The first column whose name an earlier one has, or -1. */
static int find_repeated(const CsvRecord *record) {
    for (int i = 1; i < min_int(record->count, MAX_COLUMNS); i++)
        if (*record->cells[i] && names_find(NAMES(record->cells, i), record->cells[i]) >= 0)
            return i;
    return -1;
}

static bool names_every_column(const CsvRecord *record, int width) {
    return count_filled(record) >= width && find_repeated(record) < 0;
}

static bool is_time(const char *cell) {
    return strcasecmp(cell, "t") == 0 || strcasecmp(cell, "time") == 0;
}

/* Of two rows of words, the lower may be the upper's units, or the upper may be a title or group names. */
static bool holds_units(const CsvRecord *lower, const CsvRecord *upper) {
    static const char *const TIME_UNITS[] = {"s", "ms", "sec", "seconds", "min", "hours", "days", "years"};
    if (lower->line != upper->line + 1 || !names_every_column(upper, lower->count))
        return false;
    for (int i = 0; i < upper->count; i++)
        if (is_time(upper->cells[i]))
            return !is_time(cell_at(lower, i));
    bool units = !names_every_column(lower, upper->count);
    for (int i = 0; i < lower->count; i++) {
        const char *cell = lower->cells[i];
        if (is_time(cell))
            return false;
        units |=
            *cell == '[' || *cell == '(' || names_find(NAMES(TIME_UNITS, COUNT_OF(TIME_UNITS)), cell) >= 0;
    }
    return units;
}

/* Finds the header, and the index of the first record below it and its units. */
static const CsvRecord *find_header(CsvRecords records, int *body, Error *error) {
    const int data = find_first_data(records);
    if (data < 0) {
        error_set(error, ERROR_INVALID,
                  "the file has no row of numbers; a data set needs a header and rows of two or more cells, "
                  "separated by commas, semicolons or tabs");
        return NULL;
    }
    int header = find_header_before(records, data, false);
    if (header < 0)
        header = find_header_before(records, data, true);
    if (header < 0) {
        error_set(error, ERROR_INVALID,
                  "no header comes before the numbers on line %d; add a line that names the columns, such as "
                  "'t,x,u'",
                  records.items[data].line);
        return NULL;
    }
    const CsvRecord *last = &records.items[header];
    *body = header + 1;
    while (*body < data && !has_values(&records.items[*body]))
        ++*body;
    return header > 0 && could_be_header(last - 1) && last[-1].comment == last->comment &&
                   holds_units(last, last - 1)
               ? last - 1
               : last;
}

static bool same_cells(const CsvRecord *a, const CsvRecord *b) {
    bool same = a->count == b->count;
    for (int i = 0; same && i < a->count; i++)
        same = strcmp(a->cells[i], b->cells[i]) == 0;
    return same;
}

/* A lone cell after '#' is a comment, but "#N/A,1,2" is a row. The header recurs where files were joined. */
static bool is_row(const CsvRecord *record, const CsvRecord *header) {
    return !record->comment && !(record->cells[0][0] == '#' && record->count == 1) &&
           !same_cells(record, header);
}

/* A spreadsheet's totals: a word in place of the value that starts the rows above. */
static CsvRecords without_summary(CsvRecords body) {
    static const char *const LABELS[] = {"total", "totals", "grand total", "sum", "mean", "average"};
    for (bool more = body.count > 0 && cell_is_value(body.items->cells[0]); more; body.count -= more) {
        more = false;
        for (int i = 0; i < COUNT_OF(LABELS); i++)
            more |= strcasecmp(body.items[body.count - 1].cells[0], LABELS[i]) == 0;
    }
    return body;
}

static bool check_width(const CsvRecord *row, const CsvRecord *header, char separator, Error *error) {
    if (row->count > header->count || (separator == ' ' && row->count < header->count))
        return error_set(error, ERROR_INVALID, "line %d has %d cells, but the header on line %d names %d; %s",
                         row->line, row->count, header->line, header->count,
                         separator == ',' ? "name every column, and quote cells that hold a comma"
                                          : "give every column one name and one cell");
    return true;
}

static bool fill_sheet(Arena *arena, CsvRecords body, const CsvRecord *header, Sheet *sheet, Error *error) {
    const CsvRecord **rows = RESERVE(arena, const CsvRecord *, body.count);
    int *lines = RESERVE(arena, int, body.count);
    *sheet = (Sheet){.lines = lines, .semicolons = body.separator == ';'};
    for (const CsvRecord *record = body.items; record < body.items + body.count; record++)
        if (is_row(record, header)) {
            if (!check_width(record, header, body.separator, error))
                return false;
            lines[sheet->rows] = record->line;
            rows[sheet->rows++] = record;
        }
    if (!sheet_check_size(header->count, sheet->rows, error))
        return false;

    sheet->columns = NEW(arena, SheetColumn, header->count);
    for (int i = 0; i < header->count; i++) {
        const char *name = header->cells[i], **cells = RESERVE(arena, const char *, sheet->rows);
        bool filled = false;
        for (int row = 0; row < sheet->rows; row++) {
            cells[row] = cell_at(rows[row], i);
            filled |= *cells[row] != '\0';
        }
        name += i == 0 && name[0] == '#' && name[1];
        if (!*name && !filled)
            continue;
        if (!*name)
            name = arena_printf(arena, "column %d", i + 1);
        if (names_find(NAMES(sheet->columns, sheet->column_count), name) >= 0)
            return error_set(error, ERROR_INVALID,
                             "the header on line %d names two columns '%.64s'; rename one", header->line,
                             name);
        sheet->columns[sheet->column_count++] = (SheetColumn){.name = name, .cells = cells};
    }
    return true;
}

bool csv_read(Arena *arena, const char *bytes, size_t size, const char *charset, Sheet *sheet, Error *error) {
    Text decoded = {.arena = arena};
    if (!text_decode(&decoded, charset, bytes, size, error))
        return false;
    const char *text = text_string(&decoded);
    if (strlen(text) < decoded.size)
        return error_set(error, ERROR_INVALID, "line %d has a NUL byte; save the file as CSV in UTF-8",
                         line_at(text, strlen(text)));

    CsvRecords records;
    if (!csv_split(arena, skip_byte_order_mark(text), &records, error))
        return false;
    int body = 0;
    const CsvRecord *header = find_header(records, &body, error);
    if (!header)
        return false;
    const CsvRecords below = {records.items + body, records.count - body, records.separator};
    return fill_sheet(arena, without_summary(below), header, sheet, error);
}
