#include "format/heading.h"

#include <ctype.h>
#include <string.h>

static int word_length(const char *text) {
    int length = 0;
    while (cell_is_letter(text[length]))
        length++;
    return length;
}

/* Moves on to the next word, and gives its length; 0 at the end. */
static int find_word(const char **text) {
    while (**text && !cell_is_letter(**text))
        ++*text;
    return word_length(*text);
}

bool heading_is_time(const char *heading) {
    heading += strspn(heading, "_#");
    const int length = word_length(heading);
    return !isdigit((unsigned char)heading[length]) && !(*heading == 'T' && length == 1) &&
           cell_is_among(
               heading, length,
               "t time timestamp datetime date seconds elapsed zeit zeitstempel uhrzeit datum temps heure "
               "tiempo fecha hora tempo ora tijd tid aika czas Время время 時間 時刻 时间");
}

bool heading_is_duration(const char *heading) {
    for (int length; (length = find_word(&heading)); heading += length)
        if (cell_is_among(heading, length,
                          "elapsed duration runtime uptime dauer laufzeit durée duración durata duur"))
            return true;
    return false;
}

int heading_clock_form(const char *heading) {
    for (int length; (length = find_word(&heading)); heading += length) {
        if (heading[length] != ':' || !cell_is_letter(heading[length + 1]))
            continue;
        if (cell_is_among(heading, length, "h hh hr hrs hour hours"))
            return HOURS_MINUTES;
        if (cell_is_among(heading, length, "m mm min mins minute minutes"))
            return MINUTES_SECONDS;
    }
    return CONVENTION_UNKNOWN;
}

bool heading_is_milliseconds(const char *heading) {
    return cell_is_among(heading, (int)strlen(heading), "ms msec millitm millisecond milliseconds");
}

bool heading_is_value(const char *heading) {
    const int length = find_word(&heading);
    return cell_is_among(heading, length, "value varvalue reading wert messwert valeur valor valore waarde");
}

bool heading_is_trajectory(const char *heading) {
    return strcasecmp(heading, "trajectory") == 0;
}

UnitLikeness heading_as_unit(const char *heading) {
    if (!*heading)
        return UNIT_NO;
    if (!heading[1])
        return strchr("s%", *heading) ? UNIT_YES : strchr("AVWKCFNJmgh-", *heading) ? UNIT_PERHAPS : UNIT_NO;
    const char *rest = heading;
    if (strchr("[(%", *heading) || cell_skip(&rest, "°") || cell_skip(&rest, "µ"))
        return UNIT_YES;
    const int length = word_length(heading);
    const bool whole = !heading[length] || strchr("/:^", heading[length]) ||
                       cell_is_among(heading, length, "deg yyyy dd") || strncmp(heading, "m3/", 3) == 0;
    return whole && cell_is_among(
                        heading, length,
                        "s ms us ns sec secs second seconds min minutes hh hours days years yyyy dd utc "
                        "m mm cm km ft g kg l ml mv kv ma kw kwh w pa hpa kpa mpa bar mbar psi hz khz rpm "
                        "rad deg degc degf degrees celsius kelvin volt volts amp amps ampere watt watts "
                        "ohm nm kn ppm percent counts ts rn avg smp max tot std")
               ? UNIT_YES
               : UNIT_NO;
}

static bool has_word(const char *text, const char *word, int length) {
    for (int size; (size = find_word(&text)); text += size)
        if (size == length && memcmp(text, word, (size_t)size) == 0)
            return true;
    return false;
}

void heading_without(const char *heading, const char *other, char *rest, int size) {
    char *out = rest;
    for (int length; (length = find_word(&heading)); heading += length)
        if (!has_word(other, heading, length) && out + length + 1 < rest + size) {
            out = mempcpy(out, heading, (size_t)length);
            *out++ = ' ';
        }
    *out = '\0';
}
