/* Reads one cell of a table as people write it. stamp.h has the dates and times. */
#pragma once

#include <stdbool.h>

#define DIGITS "0123456789"

/* Numbers, dates and times are each written in ways that can be mistaken for each other. */
typedef enum { DECIMAL_POINT, DECIMAL_COMMA, DECIMAL_MARK_COUNT } DecimalMark;
enum { MOST_CONVENTIONS = 3, CONVENTION_UNKNOWN = -1 };

typedef enum {
    FITS_NOT,
    FITS_CONVENTION,
    FITS_ALWAYS /* with that value, whatever the convention */
} CellFit;

/* The value is wider than a double so that a stamp keeps its fraction of a second. */
typedef CellFit CellParser(const char *cell, int convention, long double *value);

/* A finite number, perhaps with its thousands grouped. Takes a DecimalMark. */
CellParser cell_number;
/* What follows the number in a cell such as "80%" or "1,5 m/s", if that is a unit; else NULL. */
const char *cell_unit(const char *cell);

/* Whether it is empty, or a mark such as "NA". */
bool cell_is_missing(const char *cell);
/* Whether it is what a sensor or a spreadsheet writes when it fails, such as "OVER" or "#DIV/0!". */
bool cell_is_fault(const char *cell);
bool cell_has_digits(const char *cell);
/* Any byte past ASCII counts. */
bool cell_is_letter(char byte);

/* Steps over `prefix`, in any case, if the text starts with it. */
bool cell_skip(const char **text, const char *prefix);
/* Likewise over a space, which may be a no-break one. */
bool cell_skip_space(const char **text);
/* Whether the first `length` bytes are, in any case, one of `words`, which are apart by spaces. */
bool cell_is_among(const char *text, int length, const char *words);
