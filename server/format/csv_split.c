#include "format/csv_split.h"

#include <csv.h>
#include <limits.h>
#include <string.h>

#include "base/numbers.h"
#include "bounds.h"
#include "format/cell.h"

/* The separator is judged by the longest preamble, and enough rows after it to outvote a few odd ones. */
enum { SAMPLE_RECORDS = MAX_PREAMBLE_ROWS + 100 };
enum { PARSER_BLOCK = 64 << 10 }; /* libcsv grows a cell by this much; its own 128 bytes suit no long cell */

typedef struct {
    Arena *arena;
    char separator;
    LIST(CsvRecord) records;
    LIST(const char *) cells; /* of the open record */
    CsvRecord open;
    bool is_open;
    long cell_total;
} Splitter;

/* The length of the space, tab or no-break space at `text`, or 0. */
static size_t blank_at(const char *text) {
    return *text == ' ' || *text == '\t' ? 1 : text[0] == '\xc2' && text[1] == '\xa0' ? 2 : 0;
}

static const char *trimmed_copy(Arena *arena, const char *cell) {
    while (blank_at(cell))
        cell += blank_at(cell);
    size_t size = 0;
    for (size_t i = 0; cell[i];)
        if (blank_at(cell + i))
            i += blank_at(cell + i);
        else
            size = ++i;
    char *copy = COPY(arena, char, cell, size + 1);
    copy[size] = '\0';
    return copy;
}

static void end_cell(void *cell, size_t size, void *context) {
    Splitter *splitter = context;
    if (size == 0 && splitter->separator == ' ')
        return; /* a run of spaces is one separator */
    if (++splitter->cell_total > 2L * MAX_CELLS)
        arena_raise(splitter->arena, ERROR_TOO_LARGE, "the file has more than %d cells; split it", MAX_CELLS);
    const char *copy = size ? trimmed_copy(splitter->arena, cell) : "";
    *PUSH(splitter->arena, splitter->cells) = copy;
    if (*copy)
        splitter->open.count = splitter->cells.count;
}

static void end_record(int terminator, void *context) {
    (void)terminator;
    Splitter *splitter = context;
    if (splitter->open.count) {
        splitter->open.cells =
            COPY(splitter->arena, const char *, splitter->cells.items, splitter->open.count);
        *PUSH(splitter->arena, splitter->records) = splitter->open;
    }
    splitter->open.count = splitter->cells.count = 0;
    splitter->is_open = false;
}

static void free_parser(void *parser) {
    csv_free(parser);
}

/* Lines that are no part of any table: a Markdown fence, and Excel's hint at the separator. */
static bool is_wrapping(const char *line) {
    return strncmp(line, "```", 3) == 0 || strncasecmp(line, "sep=", 4) == 0;
}

/* Feeds libcsv a line at a time, to know each record's line and to keep comments' quotes from it. */
static bool split(Splitter *splitter, const char *text, int most_records, Error *error) {
    struct csv_parser *parser = NEW(splitter->arena, struct csv_parser, 1);
    csv_init(parser, CSV_REPALL_NL | CSV_APPEND_NULL);
    arena_defer(splitter->arena, free_parser, parser);
    csv_set_delim(parser, (unsigned char)splitter->separator);
    csv_set_blk_size(parser, PARSER_BLOCK);

    for (int line = 1; *text && splitter->records.count < most_records; line++) {
        const char *start = text;
        size_t size = strcspn(text, "\r\n");
        text += size + (text[size] == '\r' && text[size + 1] == '\n' ? 2 : text[size] != '\0');
        if (!splitter->is_open) {
            const bool comment = start[0] == '#' && (size == 1 || start[1] == ' ' || start[1] == '#');
            if (is_wrapping(start) || (comment && memchr(start, '"', size)))
                continue;
            splitter->open = (CsvRecord){.line = line, .comment = comment};
            splitter->is_open = true;
            start += comment;
            size -= comment;
        }
        if (csv_parse(parser, start, size, end_cell, end_record, splitter) != size ||
            csv_parse(parser, "\n", 1, end_cell, end_record, splitter) != 1)
            arena_raise(splitter->arena, ERROR_RESOURCE, "out of memory"); /* it is not strict */
    }
    return !splitter->is_open ||
           error_set(error, ERROR_INVALID,
                     "the quote that opens on line %d is never closed; close or remove it",
                     splitter->open.line);
}

/* How many cells at the top of the file are numbers or dates, when it is split by this separator. */
static int count_values(Arena *arena, const char *text, char separator) {
    const ArenaMark mark = arena_mark(arena);
    Splitter splitter = {.arena = arena, .separator = separator};
    Error ignored; /* the wrong separator may well unbalance quotes */
    split(&splitter, text, SAMPLE_RECORDS, &ignored);
    int values = 0;
    for (int i = 0; i < splitter.records.count; i++) {
        const CsvRecord *record = &splitter.records.items[i];
        if (record->count > 1 && !record->comment)
            for (int k = 0; k < min_int(record->count, MAX_COLUMNS); k++)
                values += cell_is_value(record->cells[k]);
    }
    arena_rewind(arena, mark);
    return values;
}

/* A comma may also be a decimal mark, so it loses ties; spaces are everywhere, so they are the last resort.
 */
static char find_separator(Arena *arena, const char *text) {
    char best = ',';
    int most = 0;
    for (const char *candidate = "\t;|, "; *candidate && !(*candidate == ' ' && most); candidate++) {
        const int values = strchr(text, *candidate) ? count_values(arena, text, *candidate) : 0;
        if (values > most) {
            most = values;
            best = *candidate;
        }
    }
    return best;
}

bool csv_split(Arena *arena, const char *text, CsvRecords *records, Error *error) {
    Splitter splitter = {.arena = arena, .separator = find_separator(arena, text)};
    if (!split(&splitter, text, INT_MAX, error))
        return false;
    *records = (CsvRecords){splitter.records.items, splitter.records.count, splitter.separator};
    return true;
}
