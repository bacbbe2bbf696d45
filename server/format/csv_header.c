/* Every row near the top is a candidate, and the one that is least unlike a header wins. */
#include "format/csv_header.h"

#include <limits.h>
#include <string.h>

#include "base/names.h"
#include "base/numbers.h"
#include "bounds.h"
#include "common/problem.h"
#include "format/heading.h"
#include "format/stamp.h"

/* What counts against a candidate. Only their order and rough ratios matter. */
enum {
    COST_NUMBER = 4,   /* a channel's number is a poorer name than a word, but better than a unit */
    COST_NO_NAME = 10, /* for a cell that is empty, repeated or a unit */
    COST_DATA_ABOVE = 10,
    COST_COMMENT = 15,
    COST_NO_TIME = 20,
    COST_TOO_SHORT = 25, /* for each column past its end */
    COST_APART = 25,     /* from the data, by an empty line or a section's title */
    MOST_DATA_ABOVE = 10 /* rows of settings that look like data, above a header that names a time */
};

/* The top of a file. */
typedef struct {
    const CsvRecord *records;
    int count;
    unsigned char **kinds; /* the CellKind of each cell */
    bool *is_data;
    int width;
    struct ColumnProfile {
        int lead_of_values; /* over other cells, towards the end of the sample */
        bool used, stamps;  /* by the data */
    } * columns;
} FileTop;

static int width_of(const CsvRecord *record) {
    return min_int(record->count, MAX_COLUMNS);
}

static CellKind kind_at(const FileTop *top, int row, int column) {
    return column < width_of(&top->records[row]) ? top->kinds[row][column] : CELL_MISSING;
}

static bool holds_values(const FileTop *top, int column) {
    return top->columns[column].lead_of_values > 0;
}

/* A lead never falls below zero, so that a long preamble cannot outvote a short table. */
static void classify_cells(Arena *arena, FileTop *top) {
    for (int row = 0; row < top->count; row++) {
        const CsvRecord *record = &top->records[row];
        top->kinds[row] = RESERVE(arena, unsigned char, width_of(record));
        bool has_values = false;
        for (int i = 0; i < width_of(record); i++)
            has_values |= (top->kinds[row][i] = cell_kind(record->cells[i])) >= CELL_NUMBER;
        top->is_data[row] = has_values && record->count > 1 && !record->comment;
        top->width = max_int(top->width, width_of(record));
        for (int i = 0; top->is_data[row] && i < top->width; i++) {
            int *lead = &top->columns[i].lead_of_values;
            *lead = kind_at(top, row, i) >= CELL_NUMBER ? *lead + 2 : max_int(0, *lead - 1);
        }
    }
}

/* Data has no word where other rows have values. Gives its first row, or -1. */
static int find_data(FileTop *top) {
    int first = -1;
    for (int row = top->count - 1; row >= 0; row--) {
        const int width = width_of(&top->records[row]);
        for (int i = 0; i < width; i++)
            top->is_data[row] &= !holds_values(top, i) || kind_at(top, row, i) != CELL_WORD;
        for (int i = 0; top->is_data[row] && i < width; i++) {
            top->columns[i].used |= kind_at(top, row, i) != CELL_MISSING;
            top->columns[i].stamps |= kind_at(top, row, i) == CELL_STAMP;
        }
        first = top->is_data[row] ? row : first;
    }
    return first;
}

/* The column that a row calls the time, or -1. */
static int find_time(const FileTop *top, int row) {
    for (int i = 0; i < width_of(&top->records[row]); i++)
        if (holds_values(top, i) && heading_is_time(top->records[row].cells[i]))
            return i;
    return -1;
}

/* It has two names or more. Numbers are names only beside a time, or if whole and after a word. */
static bool could_be_header(const FileTop *top, int row) {
    const CsvRecord *record = &top->records[row];
    const bool has_time = find_time(top, row) >= 0;
    int filled = 0, words = 0;
    for (int i = 0; i < width_of(record); i++) {
        const char *cell = record->cells[i];
        const CellKind kind = kind_at(top, row, i);
        const bool channel = has_time || (words > 0 && !cell[strspn(cell, DIGITS)]);
        if (kind == CELL_STAMP || (kind == CELL_NUMBER && !channel && !cell_unit(cell)))
            return false;
        filled += *cell != '\0';
        words += kind == CELL_WORD;
    }
    return filled > 1 && words > 0;
}

static int cost_of_names(Arena *arena, const FileTop *top, int row) {
    const CsvRecord *record = &top->records[row];
    const ArenaMark mark = arena_mark(arena);
    const NameIndex names = names_index(arena, NAMES(record->cells, width_of(record)));
    int cost = 0, filled = 0, likeness[UNIT_YES + 1] = {0};
    for (int i = 0; i < top->width; i++) {
        const char *cell = i < record->count ? record->cells[i] : "";
        const int earlier =
            index_find(names, cell); /* the first column's name recurs with each sensor's time */
        if (!*cell) {
            cost += !top->columns[i].used ? 0 : i < record->count ? COST_NO_NAME : COST_TOO_SHORT;
            continue;
        }
        cost += 0 < earlier && earlier < i            ? COST_NO_NAME
                : kind_at(top, row, i) == CELL_NUMBER ? COST_NUMBER
                                                      : 0;
        likeness[heading_as_unit(cell)]++;
        filled++;
    }
    arena_rewind(arena, mark);
    /* One unit after a name is a name too, as in "Year,ppm". */
    const bool lone = likeness[UNIT_YES] == 1 && heading_as_unit(record->cells[0]) == UNIT_NO;
    return cost + COST_NO_NAME * (likeness[UNIT_NO] == 0 ? filled : lone ? 0 : likeness[UNIT_YES]);
}

/* The best candidate that has data below it, and of equals the lowest; or -1. */
static int choose_header(Arena *arena, const FileTop *top) {
    int data_above = 0, best = -1, least = INT_MAX;
    for (int row = 0; row < top->count; row++)
        data_above += top->is_data[row];
    const int all_data = data_above;
    bool apart = false;
    for (int row = top->count - 1; row >= 0; row--) {
        const CsvRecord *record = &top->records[row];
        data_above -= top->is_data[row];
        apart = !top->is_data[row] && row + 1 < top->count &&
                (apart || record[1].line > record->line + 1 || (record[1].count == 1 && !record[1].comment));
        if (top->is_data[row] || 2 * data_above >= all_data || !could_be_header(top, row))
            continue;
        const bool has_time = find_time(top, row) >= 0;
        if (data_above > (has_time ? MOST_DATA_ABOVE : 0))
            continue;
        const int cost = cost_of_names(arena, top, row) + COST_DATA_ABOVE * data_above + COST_APART * apart +
                         COST_COMMENT * record->comment + COST_NO_TIME * !has_time;
        if (cost < least) {
            least = cost;
            best = row;
        }
    }
    return best;
}

static CsvHeader describe(const FileTop *top, int row) {
    const int time = find_time(top, row);
    if (time >= 0)
        return (CsvHeader){row, time, true};
    int first = -1;
    for (int i = 0; i < top->width; i++)
        if (holds_values(top, i) && top->columns[i].stamps)
            return (CsvHeader){row, i, true};
        else if (holds_values(top, i) && first < 0)
            first = i;
    return (CsvHeader){row, max_int(first, 0), false};
}

bool csv_find_header(Arena *arena, CsvRecords records, CsvHeader *header, Error *error) {
    if (records.count == 0)
        return error_set(error, ERROR_INVALID, "the file is empty");
    const int count = min_int(records.count, MAX_PREAMBLE_ROWS + 1);
    FileTop top = {records.items, count, NEW(arena, unsigned char *, count), NEW(arena, bool, count),
                   .columns = NEW(arena, struct ColumnProfile, MAX_COLUMNS)};
    classify_cells(arena, &top);
    const int data = find_data(&top);
    if (data < 0)
        return problem_set(
            error, PROBLEM_NOT_CSV,
            "the file has no row of numbers; a data set needs a header and rows of two or more cells, "
            "separated by commas, semicolons or tabs");
    const int row = choose_header(arena, &top);
    if (row < 0)
        return error_set(
            error, ERROR_INVALID,
            "no header comes before the numbers on line %d; add a line that names the columns, such as "
            "'t,x,u'",
            records.items[data].line);
    *header = describe(&top, row);
    return true;
}
