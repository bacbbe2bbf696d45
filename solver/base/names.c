#include "base/names.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"

enum { LONGEST_COMPARED = 64 }; /* as long as a name may be */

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

/* With more edits than this, it is another word and no misspelling. */
static int most_slips(int length) {
    return length < 3 ? 0 : length < 8 ? 1 : 2;
}

const char *names_closest(Names names, const char *name) {
    const int length = (int)strnlen(name, LONGEST_COMPARED);
    const char *closest = NULL;
    int fewest = LONGEST_COMPARED;
    for (int i = 0; i < names.count; i++) {
        const char *candidate = names_at(names, i);
        const int candidate_length = (int)strnlen(candidate, LONGEST_COMPARED);
        const int edits = edit_distance(name, length, candidate, candidate_length);
        if (edits < fewest && edits <= most_slips(max_int(length, candidate_length))) {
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

static int compare_spellings(const char *a, const char *b) {
    const int order = strcasecmp(a, b);
    return order ? order : strcmp(a, b);
}

static int compare_positions(const void *left, const void *right, void *names) {
    const int a = *(const int *)left, b = *(const int *)right;
    const int order = compare_spellings(names_at(*(Names *)names, a), names_at(*(Names *)names, b));
    return order ? order : a - b;
}

NameIndex names_index(Arena *arena, Names names) {
    int *order = RESERVE(arena, int, names.count);
    for (int i = 0; i < names.count; i++)
        order[i] = i;
    qsort_r(order, (size_t)names.count, sizeof *order, compare_positions, &names);
    return (NameIndex){names, order};
}

static const char *ranked(NameIndex index, int rank) {
    return names_at(index.names, index.order[rank]);
}

/* The rank of the first name that does not come before `name`. */
static int first_rank(NameIndex index, const char *name, int (*compare)(const char *, const char *)) {
    int low = 0;
    for (int high = index.names.count; low < high;) {
        const int middle = (low + high) / 2;
        if (compare(ranked(index, middle), name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int index_find(NameIndex index, const char *name) {
    const int rank = first_rank(index, name, compare_spellings);
    return rank < index.names.count && strcmp(ranked(index, rank), name) == 0 ? index.order[rank] : -1;
}

int index_find_folded(NameIndex index, const char *name, const bool *skipped) {
    int found = -1;
    for (int rank = first_rank(index, name, strcasecmp);
         rank < index.names.count && strcasecmp(ranked(index, rank), name) == 0; rank++) {
        if (skipped && skipped[index.order[rank]])
            continue;
        if (found >= 0)
            return -1;
        found = index.order[rank];
    }
    return found;
}
