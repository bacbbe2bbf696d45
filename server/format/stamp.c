#include "format/stamp.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/names.h"

enum { SHORTEST_DATE = sizeof "1/2/24" - 1, MOST_DIGITS = 9 };

static int count_digits(const char *text) {
    int count = 0;
    while (isdigit((unsigned char)text[count]))
        count++;
    return count;
}

static long take_digits(const char **text, int count) {
    long value = 0;
    while (count--)
        value = 10 * value + (*(*text)++ - '0');
    return value;
}

/* What follows any of the marks, as a fraction. */
static bool skip_fraction(const char **text, const char *marks, long double *value) {
    if (!**text || !strchr(marks, **text) || !count_digits(*text + 1))
        return false;
    for (long double weight = 1; isdigit((unsigned char)*++*text);)
        *value += (**text - '0') * (weight /= 10);
    return true;
}

/* A field of a clock, up to 59, after its mark. A leap second is 60. */
static bool skip_field(const char **text, char mark, long double *value) {
    const int digits = **text == mark ? count_digits(*text + 1) : 0;
    if (digits < (mark == ':' ? 1 : 2) || digits > 2)
        return false;
    const char *next = *text + 1;
    const long field = take_digits(&next, digits);
    if (field > 60)
        return false;
    *value = 60 * *value + (long double)field;
    *text = next;
    return true;
}

/* Gives the number of fields, which is 2 or 3, or else 0. `value` counts in the last. */
static int skip_fields(const char **text, const char *marks, long double *value) {
    const int digits = count_digits(*text);
    const char mark = (*text)[digits];
    if (digits == 6 && mark != ':') { /* ISO 8601's basic form */
        const long hours = take_digits(text, 2), minutes = take_digits(text, 2),
                   seconds = take_digits(text, 2);
        *value = (long double)((hours * 60 + minutes) * 60 + seconds);
        return hours < 24 && minutes < 60 && seconds < 60 ? 3 : 0;
    }
    if (digits < 1 || digits > MOST_DIGITS || !mark || !strchr(marks, mark))
        return 0;
    *value = (long double)take_digits(text, digits);
    return !skip_field(text, mark, value) ? 0 : skip_field(text, mark, value) ? 3 : 2;
}

/* As in "AM", "a.m." and "a. m.". */
static bool skip_half_of_day(const char **text, const char *letter) {
    const char *next = *text;
    if (!cell_skip(&next, letter))
        return false;
    if (cell_skip(&next, "."))
        cell_skip_space(&next);
    if (!cell_skip(&next, "m"))
        return false;
    cell_skip(&next, ".");
    *text = next;
    return true;
}

/* AM or PM, and a zone; then the cell must end. */
static bool finish_time_of_day(const char *text, long double *seconds) {
    enum { NOON = 12 * SECONDS_PER_HOUR };
    if (*seconds > SECONDS_PER_DAY + 1)
        return false;
    if (!*text)
        return true;
    cell_skip_space(&text);
    const bool after_noon = skip_half_of_day(&text, "p");
    if (after_noon || skip_half_of_day(&text, "a"))
        *seconds += NOON * (after_noon - (*seconds >= NOON));
    cell_skip_space(&text);
    if (!cell_skip(&text, "UTC"))
        cell_skip(&text, "GMT");
    struct tm zone = {0};
    if (*text && !(text = strptime(text, "%z", &zone)))
        return false;
    *seconds -= (long double)zone.tm_gmtoff;
    return !*text;
}

/* Some loggers put a colon before the milliseconds. */
static void skip_part_of_second(const char **text, long double *seconds) {
    skip_fraction(text, **text == ':' && count_digits(*text + 1) == 3 ? ":" : ".,", seconds);
}

static bool read_time_of_day(const char *text, long double *seconds) {
    const int fields = skip_fields(&text, ":.-h", seconds);
    if (fields == 2)
        *seconds *= 60;
    else if (fields == 3)
        skip_part_of_second(&text, seconds);
    return fields && finish_time_of_day(text, seconds);
}

static CellFit skip_date(const char **text, int order, long double *seconds) {
    /* A format by itself serves every order; "" stands for an order that has none. */
    static const char *const FORMATS[][DATE_ORDER_COUNT] = {{"%Y-%m-%d"},
                                                            {"%Y/%m/%d"},
                                                            {"%d.%m.%Y"},
                                                            {"%d/%m/%Y", "%m/%d/%Y", ""},
                                                            {"%d-%m-%Y", "%m-%d-%Y", ""},
                                                            {"%d/%m/%y", "%m/%d/%y", "%y/%m/%d"},
                                                            {"%d-%m-%y", "%m-%d-%y", "%y-%m-%d"},
                                                            {"%d.%m.%y", "", "%y.%m.%d"},
                                                            {"%Y.%m.%d"},
                                                            {"%d %b %Y"},
                                                            {"%d-%b-%Y"},
                                                            {"%d/%b/%Y"},
                                                            {"%d-%b-%y"},
                                                            {"%b %d, %Y"},
                                                            {"%b %d %Y"},
                                                            {"%Y-%b-%d"},
                                                            {"%Y\u5e74%m\u6708%d\u65e5"},
                                                            {"%Y%m%d"}};
    const int leading = count_digits(*text);
    for (int i = 0; i < COUNT_OF(FORMATS); i++) {
        const char *format = FORMATS[i][FORMATS[i][order] ? order : 0];
        const bool compact = i + 1 == COUNT_OF(FORMATS);
        if (!*format || compact != (leading == 8) || (format[1] == 'y' && leading != 2))
            continue;
        struct tm date = {0};
        const char *end = strptime(*text, format, &date);
        if (!end || end - *text < SHORTEST_DATE || isdigit((unsigned char)*end) || date.tm_year + 1900 < 1000)
            continue;
        const int day = date.tm_mday;
        *seconds = (long double)timegm(&date);
        *text = end;
        /* timegm() carries 30 February into March. */
        return date.tm_mday != day ? FITS_NOT : FORMATS[i][1] ? FITS_CONVENTION : FITS_ALWAYS;
    }
    return FITS_NOT;
}

CellFit stamp_date(const char *cell, int convention, long double *value) {
    const CellFit fit = skip_date(&cell, convention, value);
    long double time = 0;
    if (!fit || (*cell && !read_time_of_day(cell + strspn(cell, "T,_- "), &time)))
        return FITS_NOT;
    *value += time;
    return fit;
}

/* One term, such as "2 days, " or "1.5h". */
static bool skip_amount(const char **text, long double *seconds) {
    static const struct {
        const char *words;
        long double seconds;
    } UNITS[] = {{"d day days", SECONDS_PER_DAY},
                 {"h hr hrs hour hours", SECONDS_PER_HOUR},
                 {"m min mins minute minutes", 60},
                 {"s sec secs second seconds", 1},
                 {"ms", 1e-3L}};
    const char *next = *text;
    const int digits = count_digits(next);
    if (digits < 1 || digits > MOST_DIGITS)
        return false;
    long double amount = (long double)take_digits(&next, digits);
    skip_fraction(&next, ".", &amount);
    cell_skip_space(&next);
    int length = 0;
    while (isalpha((unsigned char)next[length]) && next[length] != 'T')
        length++;
    for (int i = 0; i < COUNT_OF(UNITS); i++)
        if (cell_is_among(next, length, UNITS[i].words)) {
            *seconds += amount * UNITS[i].seconds;
            *text = next + length + strspn(next + length, "T, ");
            return true;
        }
    return false;
}

/* The French 23h50, which is a time of day. */
static bool has_hour_mark(const char *text) {
    text += count_digits(text);
    return *text == 'h' && count_digits(text + 1) == 2 && !text[3];
}

/* As people, pandas and ISO 8601 write them. There, an M before the T is a month, of no set length. */
static bool skip_amounts(const char **text, long double *seconds) {
    const char *next = *text;
    if (has_hour_mark(next))
        return false;
    if (*next == 'P' && next[strcspn(next, "TM")] != 'M')
        next += next[1] == 'T' ? 2 : 1;
    bool any = false;
    for (; skip_amount(&next, seconds); any = true)
        *text = next;
    return any;
}

/* The days before a clock, in .NET's 1.02:03:04. */
static void skip_days(const char **text, long double *seconds) {
    const int digits = count_digits(*text);
    if (digits < 1 || digits > MOST_DIGITS || (*text)[digits] != '.' ||
        (*text)[digits + 1 + strspn(*text + digits + 1, DIGITS)] != ':')
        return;
    *seconds = (long double)take_digits(text, digits) * SECONDS_PER_DAY;
    ++*text;
}

bool stamp_is_duration(const char *cell) {
    return skip_amounts(&cell, &(long double){0});
}

CellFit stamp_clock(const char *cell, int convention, long double *value) {
    if (has_hour_mark(cell))
        return read_time_of_day(cell, value) ? FITS_ALWAYS : FITS_NOT;
    const bool negative = cell_skip(&cell, "-");
    long double before = 0, seconds = 0;
    const bool worded = skip_amounts(&cell, &before);
    if (!worded)
        skip_days(&cell, &before);
    CellFit fit = FITS_ALWAYS;
    if (!worded || *cell) {
        const bool dotted = cell[count_digits(cell)] == '.';
        const int fields = skip_fields(&cell, ":.", &seconds);
        if (!fields || (dotted && (fields == 2 || seconds >= SECONDS_PER_DAY)))
            return FITS_NOT;
        /* Only seconds have a fraction, as in Excel's 00:01.0; and only hours have an AM or a zone. */
        if (fields == 3)
            skip_part_of_second(&cell, &seconds);
        else if (skip_fraction(&cell, ".,", &seconds))
            fit = convention == MINUTES_SECONDS && !*cell ? FITS_CONVENTION : FITS_NOT;
        else if (*cell || worded)
            seconds *= 60;
        else {
            seconds *= convention == HOURS_MINUTES ? 60 : 1;
            fit = FITS_CONVENTION;
        }
        if (*cell && !finish_time_of_day(cell, &seconds))
            return FITS_NOT;
    }
    *value = negative ? -(before + seconds) : before + seconds;
    return fit;
}

static bool fits_some(CellParser *parse, int conventions, const char *cell) {
    long double value;
    for (int convention = 0; convention < conventions; convention++)
        if (parse(cell, convention, &value))
            return true;
    return false;
}

CellKind cell_kind(const char *cell) {
    if (cell_is_missing(cell))
        return CELL_MISSING;
    if (!cell_has_digits(cell))
        return CELL_WORD;
    if (fits_some(cell_number, DECIMAL_MARK_COUNT, cell) || cell_unit(cell))
        return CELL_NUMBER;
    return fits_some(stamp_date, DATE_ORDER_COUNT, cell) || fits_some(stamp_clock, CLOCK_FORM_COUNT, cell)
               ? CELL_STAMP
               : CELL_WORD;
}
