#include "base/names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

enum { LONGEST_COMPARED = 64 };

const char *names_at(Names names, int index) {
    return *(const char *const *)((const char *)names.items + (size_t)index * names.stride);
}

int names_find(Names names, const char *name) {
    for (int i = 0; i < names.count; i++)
        if (strcmp(names_at(names, i), name) == 0)
            return i;
    return -1;
}

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps of neighbours that turn a into b, ignoring case. */
static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int edits[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1], last = 0;
    for (int i = 0; i <= a_length; i++)
        for (int j = 0; j <= b_length; j++) {
            last = i + j;
            if (i > 0 && j > 0)
                last = min_int(min_int(edits[i - 1][j], edits[i][j - 1]) + 1,
                               edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                last = min_int(last, edits[i - 2][j - 2] + 1);
            edits[i][j] = last;
        }
    return last;
}

const char *names_closest(Names names, const char *name) {
    const int length = (int)strnlen(name, LONGEST_COMPARED);
    const char *closest = NULL;
    int fewest = LONGEST_COMPARED;
    for (int i = 0; i < names.count; i++) {
        const char *candidate = names_at(names, i);
        const int candidate_length = (int)strnlen(candidate, LONGEST_COMPARED);
        const int edits = edit_distance(name, length, candidate, candidate_length);
        if (edits < fewest && edits <= max_int(length, candidate_length) / 3) {
            fewest = edits;
            closest = candidate;
        }
    }
    return closest;
}

int names_require(Names names, const char *name, const char *what, Error *error) {
    const int index = names_find(names, name);
    if (index >= 0)
        return index;
    const char *closest = names_closest(names, name);
    if (closest) {
        error_set(error, ERROR_INVALID, "unknown %s '%.64s'; did you mean '%s'?", what, name, closest);
        return -1;
    }
    error_set(error, ERROR_INVALID, "unknown %s '%.64s'; %s", what, name,
              names.count ? "choose from" : "there are none");
    for (int i = 0, fits = true; i < names.count && fits; i++) {
        const size_t used = strlen(error->message), room = sizeof error->message - used;
        fits = strlen(names_at(names, i)) + sizeof ", , ..." <= room;
        snprintf(error->message + used, room, "%s %s", i ? "," : "", fits ? names_at(names, i) : "...");
    }
    return -1;
}
