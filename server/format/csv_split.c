#include "format/csv_split.h"

#include <csv.h>
#include <limits.h>
#include <string.h>

#include "base/numbers.h"
#include "bounds.h"
#include "format/stamp.h"

/* The separator is judged by the longest preamble, and enough rows after it to outvote a few odd ones. */
enum { SAMPLE_RECORDS = MAX_PREAMBLE_ROWS + 100 };
enum { PARSER_BLOCK = 64 << 10 }; /* libcsv grows a cell by this much; its own 128 bytes suit no long cell */

typedef struct {
    Arena *arena;
    char separator;
    struct csv_parser *parser;
    LIST(CsvRecord) records;
    LIST(const char *) cells; /* of the open record */
    CsvRecord open;
    bool is_open;
    long cells_ended, cell_total; /* the first counts those between spaces too */
} Splitter;

typedef struct {
    const char *text;
    int line;
} TextPlace;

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
    splitter->cells_ended++;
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

static void start_parser(const Splitter *splitter) {
    struct csv_parser *parser = splitter->parser;
    csv_set_opts(parser, CSV_APPEND_NULL);
    csv_fini(parser, NULL, NULL, NULL);
    csv_set_opts(parser, CSV_STRICT | CSV_REPALL_NL | CSV_APPEND_NULL);
}

/* False at a quote that is out of place. */
static bool feed(Splitter *splitter, const char *text, size_t size) {
    if (csv_parse(splitter->parser, text, size, end_cell, end_record, splitter) == size)
        return true;
    if (csv_error(splitter->parser) != CSV_EPARSE)
        arena_raise(splitter->arena, ERROR_RESOURCE, "out of memory");
    return false;
}

/* Feeds up to the first of `stops`, and that too; a line's end as "\n". */
static bool feed_piece(Splitter *splitter, TextPlace *place, const char *stops) {
    const size_t size = strcspn(place->text, stops);
    const char *end = place->text + size;
    const bool ends_line = *end != splitter->separator;
    if (!feed(splitter, place->text, size) || !feed(splitter, ends_line ? "\n" : end, 1))
        return false;
    place->text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
    place->line += ends_line;
    return true;
}

/* Whether a cell of several lines holds what would be a row, as after a quote that was left open. */
static bool holds_row(const Splitter *splitter, const char *cell, int width) {
    const char stops[] = {splitter->separator, '\n', '\0'};
    int separators = 0, values = 0;
    for (char *piece = arena_printf(splitter->arena, "%s", cell), end = '\n'; end;
         piece += strlen(piece) + 1) {
        const size_t size = strcspn(piece, stops);
        end = piece[size];
        piece[size] = '\0';
        separators += end == splitter->separator;
        values += cell_kind(piece + strspn(piece, " ")) >= CELL_NUMBER;
    }
    return values > 0 && separators >= max_int(1, width - 1);
}

static bool check_long_record(const Splitter *splitter, int last_line, Error *error) {
    const CsvRecord *record = &splitter->records.items[splitter->records.count - 1];
    for (int i = 0; i < record->count; i++)
        if (strchr(record->cells[i], '\n') && holds_row(splitter, record->cells[i], record->count))
            return error_set(error, ERROR_INVALID,
                             "a quote on line %d closes only on line %d, and what it holds looks like rows; "
                             "remove the quotes, or keep the note to one line",
                             record->line, last_line);
    return true;
}

/* False, with nothing read, unless the line is a whole record with its quotes in order. */
static bool split_line(Splitter *splitter, TextPlace *place) {
    TextPlace next = *place;
    const long cell_total = splitter->cell_total;
    if (feed_piece(splitter, &next, "\r\n") && !splitter->is_open) {
        *place = next;
        return true;
    }
    start_parser(splitter);
    splitter->open.count = splitter->cells.count = 0;
    splitter->cell_total = cell_total;
    return false;
}

/* Any other goes a cell at a time. A cell such as `"big" step` or `2" pipe` is not CSV's own quoting, so it
 * is read again as plain text, which ends at the next separator. */
static bool split_by_cells(Splitter *splitter, TextPlace *place, Error *error) {
    const char stops[] = {splitter->separator, '\r', '\n', '\0'};
    const int first_line = place->line, records = splitter->records.count;
    for (TextPlace cell = *place; splitter->is_open;) {
        const long cells = splitter->cells_ended;
        const bool at_end = !*place->text;
        if (!feed_piece(splitter, place, stops)) {
            *place = cell;
            start_parser(splitter);
            csv_set_quote(splitter->parser, '\0');
            feed_piece(splitter, place, stops);
            csv_set_quote(splitter->parser, CSV_QUOTE);
        }
        if (splitter->cells_ended > cells)
            cell = *place;
        else if (at_end && splitter->is_open)
            return error_set(error, ERROR_INVALID,
                             "the quote that opens on line %d is never closed; close or remove it",
                             cell.line);
    }
    return place->line == first_line + 1 || splitter->records.count == records ||
           check_long_record(splitter, place->line - 1, error);
}

/* Feeds libcsv a record at a time, to know each one's line and to keep comments' quotes from it. */
static bool split(Splitter *splitter, const char *text, int most_records, Error *error) {
    splitter->parser = NEW(splitter->arena, struct csv_parser, 1);
    csv_init(splitter->parser, 0);
    arena_defer(splitter->arena, free_parser, splitter->parser);
    csv_set_delim(splitter->parser, (unsigned char)splitter->separator);
    csv_set_blk_size(splitter->parser, PARSER_BLOCK);
    start_parser(splitter);

    for (TextPlace place = {text, 1}; *place.text && splitter->records.count < most_records;) {
        const char *start = place.text;
        const bool comment = start[0] == '#' && strchr(" #\r\n", start[1]);
        splitter->open = (CsvRecord){.line = place.line, .comment = comment};
        splitter->is_open = true;
        place.text += comment;
        if (is_wrapping(start) || (comment && start[strcspn(start, "\"\r\n")] == '"'))
            place.text += strcspn(place.text, "\r\n");
        if (!split_line(splitter, &place) && !split_by_cells(splitter, &place, error))
            return false;
    }
    return true;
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
                values += cell_kind(record->cells[k]) >= CELL_NUMBER;
    }
    arena_rewind(arena, mark);
    return values;
}

/* A comma may also be a decimal mark, so it loses ties. Spaces are everywhere, so they win only where the
 * other finds next to nothing, as in a title. */
static char find_separator(Arena *arena, const char *text) {
    enum { LEAD_OF_SPACES = 10 };
    char best = ',';
    int most = 0;
    for (const char *candidate = "\t;|, "; *candidate; candidate++) {
        const int values = strchr(text, *candidate) ? count_values(arena, text, *candidate) : 0;
        if (values > most * (*candidate == ' ' ? LEAD_OF_SPACES : 1)) {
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
