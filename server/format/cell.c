#include "format/cell.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A double needs 24 characters; the rest is room for padding zeros and group marks. */
enum { LONGEST_VALUE = 100, LONGEST_UNIT = 16, LONGEST_FAULT = 16 };

bool cell_is_letter(char byte) {
    return isalpha((unsigned char)byte) || (unsigned char)byte > 127;
}

bool cell_is_among(const char *text, int length, const char *words) {
    for (int size; *words; words += size + (words[size] == ' ')) {
        size = (int)strcspn(words, " ");
        if (size == length && strncasecmp(text, words, (size_t)size) == 0)
            return true;
    }
    return false;
}

bool cell_skip(const char **text, const char *prefix) {
    const size_t length = strlen(prefix);
    if (strncasecmp(*text, prefix, length) != 0)
        return false;
    *text += length;
    return true;
}

static size_t copy_digits(const char **text, char **out) {
    size_t count = 0;
    for (; isdigit((unsigned char)**text); count++)
        *(*out)++ = *(*text)++;
    return count;
}

static void copy_sign(const char **text, char **out) {
    if (isdigit((unsigned char)**text))
        return;
    if (cell_skip(text, "-") || cell_skip(text, "\u2212"))
        *(*out)++ = '-';
    else
        cell_skip(text, "+");
}

bool cell_skip_space(const char **text) {
    return cell_skip(text, " ") || cell_skip(text, "\u00a0") || cell_skip(text, "\u202f");
}

static bool skip_group_mark(const char **text, int decimal_mark) {
    return cell_skip(text, decimal_mark == DECIMAL_POINT ? "," : ".") || cell_skip(text, "'") ||
           cell_skip_space(text);
}

/* Respells the cell for strtod(), which alone would also take "0x1f" and "inf". */
CellFit cell_number(const char *cell, int convention, long double *value) {
    if (strnlen(cell, LONGEST_VALUE) == LONGEST_VALUE)
        return FITS_NOT;
    char plain[LONGEST_VALUE], *out = plain, *end;
    copy_sign(&cell, &out);
    const bool leading_zero = *cell == '0';
    const size_t leading = copy_digits(&cell, &out);
    const CellFit fit = *cell ? FITS_CONVENTION : FITS_ALWAYS;
    const char mark = convention == DECIMAL_POINT ? '.' : ',';
    if (1 <= leading && leading <= 3 && !leading_zero)
        while (*cell && *cell != mark && skip_group_mark(&cell, convention))
            if (copy_digits(&cell, &out) != 3)
                return FITS_NOT;
    if (*cell == mark) {
        cell++;
        *out++ = '.';
        copy_digits(&cell, &out);
    }
    if (*cell == 'e' || *cell == 'E') {
        *out++ = *cell++;
        copy_sign(&cell, &out);
        copy_digits(&cell, &out);
    }
    if (*cell)
        return FITS_NOT;
    *out = '\0';
    const double number = strtod(plain, &end);
    *value = number;
    return end > plain && !*end && isfinite(number) ? fit : FITS_NOT;
}

/* Its only digits are powers, as in m3/h. */
static bool is_unit(const char *text) {
    if (!(cell_is_letter(*text) || *text == '%') || *text == 'x' || strlen(text) > LONGEST_UNIT)
        return false;
    for (text++; *text; text++)
        if (isdigit((unsigned char)*text) && !(strchr("23", *text) && strchr("ms^", text[-1])))
            return false;
    return true;
}

const char *cell_unit(const char *cell) {
    char number[LONGEST_VALUE];
    if (strnlen(cell, LONGEST_VALUE) == LONGEST_VALUE)
        return NULL;
    for (const char *end = cell + 1; *cell && *end; end++) {
        const char *unit = end;
        cell_skip_space(&unit);
        if (!isdigit((unsigned char)end[-1]) || !is_unit(unit))
            continue;
        *(char *)mempcpy(number, cell, (size_t)(end - cell)) = '\0';
        long double value;
        return cell_number(number, DECIMAL_POINT, &value) || cell_number(number, DECIMAL_COMMA, &value)
                   ? end
                   : NULL;
    }
    return NULL;
}

bool cell_is_missing(const char *cell) {
    return !isdigit((unsigned char)cell[*cell == '-']) &&
           (!*cell || cell_is_among(cell, (int)strlen(cell),
                                    "NA N/A #N/A <NA> NaN -NaN NaT null None - -- ? . \u2013 \u2014"));
}

bool cell_has_digits(const char *cell) {
    for (const unsigned char *at = (const unsigned char *)cell; *at; at++)
        if (isdigit(*at) || (at[0] == 0xef && at[1] == 0xbc && (at[2] & 0xf0) == 0x90)) /* or full-width */
            return true;
    return false;
}

/* By its letters alone, so "+OVER" and "No Data" count, and so does "*****". */
bool cell_is_fault(const char *cell) {
    if ((cell[0] == '#' && cell_is_letter(cell[1])) || strstr(cell, ".#")) /* Windows prints 1.#QNAN */
        return true;
    char letters[LONGEST_FAULT];
    int length = 0;
    for (const char *at = cell; *at && length < LONGEST_FAULT; at++)
        if (cell_is_letter(*at))
            letters[length++] = *at;
    const bool error_code = cell_is_among(letters, length, "err error");
    return error_code ||
           (!cell_has_digits(cell) &&
            (length == 0 ||
             cell_is_among(
                 letters, length,
                 "bad badinput burnout commfail fail failed fault inf infinity \u221e invalid iotimeout "
                 "missing na nan nanind nd nil nodata novalue offline ol outofrange over overflow "
                 "overload overrange ovl timeout unavailable undefined under underflow underrange "
                 "unknown")));
}
