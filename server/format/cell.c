#include "format/cell.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/names.h"

/* A double needs 24 characters; the rest is room for padding zeros and group marks. */
enum { LONGEST_VALUE = 100, SHORTEST_DATE = sizeof "1/2/24" - 1 };

static const char DIGITS[] = "0123456789";

/* Steps over `prefix` if the text starts with it. */
static bool skip(const char **text, const char *prefix) {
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
    if (skip(text, "-") || skip(text, "\u2212"))
        *(*out)++ = '-';
    else
        skip(text, "+");
}

static bool skip_group_mark(const char **text, int decimal_mark) {
    return skip(text, decimal_mark == DECIMAL_POINT ? "," : ".") || skip(text, " ") || skip(text, "'") ||
           skip(text, "\u00a0") || skip(text, "\u202f");
}

/* Respells the cell for strtod(), which alone would also take "0x1f" and "inf". */
bool cell_number(const char *cell, int convention, long double *value) {
    if (strnlen(cell, LONGEST_VALUE) == LONGEST_VALUE)
        return false;
    char plain[LONGEST_VALUE], *out = plain, *end;
    copy_sign(&cell, &out);
    const bool leading_zero = *cell == '0';
    const size_t leading = copy_digits(&cell, &out);
    const char mark = convention == DECIMAL_POINT ? '.' : ',';
    if (1 <= leading && leading <= 3 && !leading_zero)
        while (*cell && *cell != mark && skip_group_mark(&cell, convention))
            if (copy_digits(&cell, &out) != 3)
                return false;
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
        return false;
    *out = '\0';
    const double number = strtod(plain, &end);
    *value = number;
    return end > plain && !*end && isfinite(number);
}

static bool skip_date(const char **text, int order, long double *seconds) {
    static const char *const FORMATS[][CONVENTION_COUNT] = {
        {"%Y-%m-%d"}, {"%Y/%m/%d"}, {"%d.%m.%Y"},  {"%d/%m/%Y", "%m/%d/%Y"}, {"%d-%m-%Y", "%m-%d-%Y"},
        {"%d %b %Y"}, {"%d-%b-%Y"}, {"%b %d, %Y"}, {"%d/%m/%y", "%m/%d/%y"}, {"%d.%m.%y"}};
    for (int i = 0; i < COUNT_OF(FORMATS); i++) {
        struct tm date = {0};
        const char *end = strptime(*text, FORMATS[i][order] ? FORMATS[i][order] : FORMATS[i][0], &date);
        if (!end || end - *text < SHORTEST_DATE || isdigit((unsigned char)*end) || date.tm_year + 1900 < 1000)
            continue;
        const int day = date.tm_mday;
        *seconds = (long double)timegm(&date);
        *text = end;
        return date.tm_mday == day; /* timegm() carries 30 February into March */
    }
    return false;
}

static bool skip_time_of_day(const char **text, long double *seconds) {
    struct tm clock = {0};
    const char *next = strptime(*text, "%H:%M", &clock);
    if (!next || (*next == ':' && !(next = strptime(next, ":%S", &clock))))
        return false;
    if ((*next == '.' || *next == ',') && strspn(next + 1, DIGITS)) {
        long double weight = 1;
        while (isdigit((unsigned char)*++next))
            *seconds += (*next - '0') * (weight /= 10);
    }
    skip(&next, " ");
    if (skip(&next, "AM"))
        clock.tm_hour %= 12;
    else if (skip(&next, "PM"))
        clock.tm_hour = clock.tm_hour % 12 + 12;
    if (*next && !skip(&next, "UTC") && !(next = strptime(next, "%z", &clock)))
        return false;
    *seconds += 3600L * clock.tm_hour + 60L * clock.tm_min + clock.tm_sec - clock.tm_gmtoff;
    *text = next;
    return true;
}

bool cell_stamp(const char *cell, int convention, long double *value) {
    *value = 0;
    const char *rest = cell;
    if (skip_date(&rest, convention, value)) {
        if (!*rest)
            return true;
        cell = rest + strspn(rest, "T, ");
    }
    return skip_time_of_day(&cell, value) && !*cell;
}

bool cell_is_missing(const char *cell) {
    static const char *const MARKS[] = {"",     "NA",   "N/A", "#N/A", "<NA>", "NaN", "-NaN",   "NaT",
                                        "null", "None", "-",   "--",   "?",    ".",   "\u2013", "\u2014"};
    if (isdigit((unsigned char)cell[*cell == '-']))
        return false;
    for (int i = 0; i < COUNT_OF(MARKS); i++)
        if (strcasecmp(cell, MARKS[i]) == 0)
            return true;
    return false;
}

bool cell_is_value(const char *cell) {
    long double value;
    return cell_number(cell, DECIMAL_POINT, &value) || cell_number(cell, DECIMAL_COMMA, &value) ||
           cell_stamp(cell, DAY_FIRST, &value) || cell_stamp(cell, MONTH_FIRST, &value);
}
