/* Reads a column under every convention that is still open, to see which fit and whether they differ. */
#pragma once

#include "format/sheet.h"
#include "format/stamp.h"

/* What may be said in place of a DateOrder: that serial numbers are dates, or are not. */
enum { DATES_SERIAL = DATE_ORDER_COUNT, DATES_NUMBERS };

/* What the user said about the file; CONVENTION_UNKNOWN leaves it to the cells. */
typedef struct {
    int decimal_mark, date_order, clock_form;
} Conventions;

#define NO_CONVENTIONS ((Conventions){CONVENTION_UNKNOWN, CONVENTION_UNKNOWN, CONVENTION_UNKNOWN})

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

/* `cells` has one for each of the sheet's rows. The parser takes so many `conventions`, or only the stated.
 */
ParsedColumn parse_column(const Interpreter *in, const char **cells, CellParser *parse, int conventions,
                          int stated);

/* The first row that has two readings, or -1. Some convention must fit. */
int row_in_doubt(const ParsedColumn *parsed, int rows);

static inline int first_convention(unsigned conventions) {
    return __builtin_ctz(conventions);
}
