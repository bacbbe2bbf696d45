/* The controls that have acted on the plant lately, and those still on their way to it. */
#pragma once

#include "base/arena.h"

enum { HISTORY_LENGTH = 1024 }; /* at first */

/* A ring, in which entry i is at i % capacity. */
typedef struct {
    int controls, capacity;
    long first;    /* the oldest that is kept */
    long count;    /* ever added */
    double *times; /* when each began, or will begin, to act */
    double *values;
} History;

History history_create(Arena *arena, int controls);
/* Grows it, if one more entry would push out what has acted since that time. */
void history_keep_since(Arena *arena, History *history, double time);
/* Times must rise. Returns room for the values. */
double *history_add(History *history, double time);
/* Makes every entry so much later. */
void history_shift(const History *history, double shift);

/* The entry that acts just after `time`. Before the oldest, it is that one. */
long history_entry_at(const History *history, double time);
/* Of an entry that is still kept, counted from the first ever added. */
double history_time(const History *history, long entry);
double *history_values(const History *history, long entry);

/* The latest entry, and its time; there must be one. */
double *history_latest(const History *history);
double history_latest_time(const History *history);
/* What acts just after `time`, and when that changes (or infinity). */
double *history_at(const History *history, double time, double *until);
