/* A set of the integers below some size, with a bit for each. */
#pragma once

#include <stdint.h>

#include "base/arena.h"

enum { SET_WORD_BITS = 64 };

typedef struct {
    uint64_t *words;
    int word_count;
} IndexSet;

/* So many empty sets. */
static inline IndexSet *sets_create(Arena *arena, int count, int size) {
    const int word_count = (size + SET_WORD_BITS - 1) / SET_WORD_BITS;
    uint64_t *words = NEW(arena, uint64_t, (size_t)count * word_count);
    IndexSet *sets = RESERVE(arena, IndexSet, count);
    for (int i = 0; i < count; i++)
        sets[i] = (IndexSet){words + (size_t)i * word_count, word_count};
    return sets;
}

static inline void set_add(IndexSet set, int index) {
    set.words[index / SET_WORD_BITS] |= (uint64_t)1 << index % SET_WORD_BITS;
}

static inline bool set_has(IndexSet set, int index) {
    return set.words[index / SET_WORD_BITS] >> index % SET_WORD_BITS & 1;
}

static inline void set_add_all(IndexSet set, IndexSet others) {
    for (int i = 0; i < set.word_count; i++)
        set.words[i] |= others.words[i];
}

static inline int set_count(IndexSet set) {
    int count = 0;
    for (int i = 0; i < set.word_count; i++)
        count += set.words[i] ? __builtin_popcountll(set.words[i]) : 0;
    return count;
}

/* The least member from `first` on if that is below `end`, and otherwise `end` or more. */
static inline int set_next(IndexSet set, int first, int end) {
    for (; first < end; first += SET_WORD_BITS - first % SET_WORD_BITS) {
        const uint64_t rest = set.words[first / SET_WORD_BITS] >> first % SET_WORD_BITS;
        if (rest)
            return first + __builtin_ctzll(rest);
    }
    return end;
}

/* Loops over the members below `end`, in order. */
#define EACH_MEMBER(index, set, end) \
    for (int(index) = set_next(set, 0, end); (index) < (end); (index) = set_next(set, (index) + 1, end))
