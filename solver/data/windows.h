/* The windows of multiple shooting: in each, the model runs freely from its own start state. */
#pragma once

#include "data/records.h"

typedef struct {
    Span *items;
    int count;
    /* Whether the start states are the measured ones, and so not unknowns. Then each window starts on the row
     * where another may end, and that row is not compared. */
    bool anchored;
} Windows;

/* Windows of about equal size that cover every row, with at most `length` measured rows in each. */
Windows windows_cut(Arena *arena, const Records *records, int length);

/* The trajectories themselves. */
static inline Windows windows_whole(const Records *records) {
    return (Windows){records->runs, records->run_count, false};
}

static inline int windows_rows(Windows windows) {
    int rows = 0;
    for (int i = 0; i < windows.count; i++)
        rows += windows.items[i].end - windows.items[i].first;
    return rows;
}

/* Anchored windows from each fully measured row to the next; none if such rows are under a quarter. */
Windows windows_of_transitions(Arena *arena, const Records *records);

/* At most `most` of the windows, spread evenly. */
Windows windows_thin(Arena *arena, Windows windows, int most);
/* The same, in `bursts` of `length` neighbours. */
Windows windows_thin_in_bursts(Arena *arena, Windows windows, int bursts, int length);

/* Per window, whether the next is of the same trajectory. NULL if the records have no constant states. */
const bool *windows_continuing(Arena *arena, const Records *records, Windows windows);

int windows_measured_rows(const Records *records);
/* The most measured rows in any trajectory. */
int windows_longest_run(const Records *records);
