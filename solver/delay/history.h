/* The controls that have acted on the plant lately, and those still on their way to it. */
#pragma once

#include "base/arena.h"

enum { HISTORY_LENGTH = 1024 };

typedef struct {
    int controls;
    long count;    /* ever added; the latest HISTORY_LENGTH are kept */
    double *times; /* when each began, or will begin, to act */
    double *values;
} History;

History history_create(Arena *arena, int controls);
/* Times must rise. Returns room for the values. */
double *history_add(History *history, double time);
/* An entry that is still kept, counted from the first ever added, and its time. */
double *history_values(const History *history, long entry);
double history_time(const History *history, long entry);
/* The latest entry, and its time; there must be one. */
double *history_latest(const History *history);
double history_latest_time(const History *history);
/* What acts just after `time`, and when that changes (or infinity). Before the oldest entry, it is that one.
 */
double *history_at(const History *history, double time, double *until);
