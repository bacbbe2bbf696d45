#include "format/csv_read.h"

#include <string.h>

#include "base/names.h"
#include "common/problem.h"
#include "common/text.h"
#include "format/csv_header.h"
#include "format/file_kind.h"
#include "format/stamp.h"

typedef struct {
    CsvRecords records;
    CsvHeader header;
    int first, end;     /* of the body */
    NameIndex preamble; /* the first cells of the records above it */
} CsvTable;

static const char *cell_at(const CsvRecord *record, int column) {
    return column < record->count ? record->cells[column] : "";
}

static bool has_values(const CsvRecord *record) {
    for (int i = 0; i < record->count; i++)
        if (cell_kind(record->cells[i]) >= CELL_NUMBER)
            return true;
    return false;
}

/* A full-width one takes three bytes. */
static bool starts_with_digit(const char *cell) {
    char first[4] = "";
    return cell_has_digits(strncat(first, cell, (unsigned char)*cell > 127 ? sizeof first - 1 : 1));
}

/* A word in place of the time, such as "Gain". What starts with a digit is a slip, and must be seen. */
static bool is_labelled(const CsvTable *table, const CsvRecord *record) {
    const char *key = cell_at(record, table->header.key);
    return !starts_with_digit(key) && cell_kind(key) == CELL_WORD &&
           (table->header.key_is_time || !cell_is_fault(key));
}

/* Units and settings, between the header and the data. A time such as "#REF!" is a slip in the first row. */
static bool is_heading(const CsvTable *table, const CsvRecord *record) {
    const char *key = cell_at(record, table->header.key);
    const bool slip = *key == '#' ? strpbrk(key, "!?") != NULL : cell_is_fault(key); /* "#Gain" is none */
    return record->comment || !has_values(record) || (is_labelled(table, record) && !slip) ||
           (table->header.key_is_time && !*key);
}

/* Totals and closing words. A spreadsheet may have summed the times too, and put its label before them. */
static bool is_footer(const CsvTable *table, const CsvRecord *record) {
    const char *label = record->cells[0];
    return record->comment ||
           (is_labelled(table, record) && !cell_has_digits(cell_at(record, table->header.key))) ||
           ((cell_is_among(label, (int)strlen(label), "total totals sum mean average") ||
             strcasecmp(label, "grand total") == 0) &&
            strcmp(label, record[-1].cells[0]) != 0);
}

static void find_body(Arena *arena, CsvTable *table) {
    const CsvRecord *records = table->records.items;
    table->first = table->header.row + 1;
    table->end = table->records.count;
    while (table->first < table->end && is_heading(table, &records[table->first]))
        table->first++;
    while (table->end > table->first + 1 && is_footer(table, &records[table->end - 1]))
        table->end--;
    const char **labels = RESERVE(arena, const char *, table->first);
    for (int i = 0; i < table->first; i++)
        labels[i] = records[i].cells[0];
    table->preamble = names_index(arena, NAMES(labels, table->first));
}

static bool same_cells(const CsvRecord *a, const CsvRecord *b) {
    bool same = a->count == b->count;
    for (int i = 0; same && i < a->count; i++)
        same = strcmp(a->cells[i], b->cells[i]) == 0;
    return same;
}

/* A lone cell after '#' is a comment, but "#N/A,1,2" is a row. A logger may note an event on a line of its
 * own, and the preamble recurs where files were joined. */
static bool is_row(const CsvTable *table, const CsvRecord *record) {
    if (record->comment || (record->cells[0][0] == '#' && record->count == 1))
        return false;
    if (same_cells(record, &table->records.items[table->header.row]))
        return false;
    if (starts_with_digit(cell_at(record, table->header.key)))
        return true;
    const int earlier = index_find(table->preamble, record->cells[0]);
    if (earlier >= 0 && same_cells(record, &table->records.items[earlier]))
        return false;
    return !is_labelled(table, record) || (earlier < 0 && has_values(record));
}

static bool check_width(const CsvRecord *row, const CsvRecord *header, char separator, Error *error) {
    if (row->count > header->count || (separator == ' ' && row->count < header->count))
        return error_set(error, ERROR_INVALID, "line %d has %d cells, but the header on line %d names %d; %s",
                         row->line, row->count, header->line, header->count,
                         separator == ',' ? "name every column, and quote cells that hold a comma"
                                          : "give every column one name and one cell");
    return true;
}

static bool fill_sheet(Arena *arena, const CsvTable *table, Sheet *sheet, Error *error) {
    const CsvRecord *records = table->records.items, *header = &records[table->header.row];
    const CsvRecord **rows = RESERVE(arena, const CsvRecord *, table->end - table->first);
    int *lines = RESERVE(arena, int, table->end - table->first);
    *sheet =
        (Sheet){.lines = lines, .header_line = header->line, .semicolons = table->records.separator == ';'};
    for (const CsvRecord *record = records + table->first; record < records + table->end; record++)
        if (is_row(table, record)) {
            if (!check_width(record, header, table->records.separator, error))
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
        if (*name || filled)
            sheet->columns[sheet->column_count++] =
                (SheetColumn){.name = *name ? name : arena_printf(arena, "column %d", i + 1), .cells = cells};
    }
    return true;
}

static const char *decode(Arena *arena, const char *bytes, size_t size, const char *charset, Error *error) {
    Text decoded = {.arena = arena};
    const bool valid = text_decode(&decoded, charset, bytes, size, error);
    const char *text = text_string(&decoded);
    if (valid && strlen(text) == decoded.size)
        return skip_byte_order_mark(text);
    const int line = line_at(text, strlen(text));
    if (valid && line > 1) {
        error_set(error, ERROR_INVALID, "line %d has a NUL byte, as a loss of power can leave; remove it",
                  line);
        return NULL;
    }
    if (valid)
        error_set(error, ERROR_INVALID, "line 1 has a NUL byte, as text in UTF-16 does");
    if (error->kind == ERROR_INVALID && check_is_text(bytes, size, charset, error)) {
        problem_mark(error, PROBLEM_WRONG_ENCODING);
        problem_offer(error, "charset", valid ? "utf-16" : "windows-1252");
    }
    return NULL;
}

bool csv_read(Arena *arena, const char *bytes, size_t size, const char *charset, Sheet *sheet, Error *error) {
    const char *text = decode(arena, bytes, size, charset, error);
    CsvTable table;
    if (!text || !check_is_no_document(text, error) || !csv_split(arena, text, &table.records, error) ||
        !csv_find_header(arena, table.records, &table.header, error))
        return false;
    find_body(arena, &table);
    return fill_sheet(arena, &table, sheet, error);
}
