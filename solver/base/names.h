/* Looking a name up, and saying what was probably meant when it is not there. */
#pragma once

#include <stddef.h>

#include "base/arena.h"

/* The names in an array of strings, or of structs whose first member is one. */
typedef struct {
    const void *items;
    size_t stride;
    int count;
} Names;

#define NAMES(array, count) ((Names){(array), sizeof *(array), (int)(count)})
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

const char *names_at(Names names, int index);
/* The index of `name`, or -1. */
int names_find(Names names, const char *name);
/* The name that `name` looks like a misspelling of, or NULL. */
const char *names_closest(Names names, const char *name);
/* The index of `name`, or -1 with "unknown <what> 'name'; did you mean ...?" (or the choices). */
int names_require(Names names, const char *name, const char *what, Error *error);

/* For looking many names up among many. */
typedef struct {
    Names names;
    const int *order; /* alphabetical whatever the case, then with it, then by position */
} NameIndex;

NameIndex names_index(Arena *arena, Names names);
/* As names_find(). */
int index_find(NameIndex index, const char *name);
/* The one name that differs from `name` at most in case, or -1. `skipped` is per name, and may be NULL. */
int index_find_folded(NameIndex index, const char *name, const bool *skipped);
