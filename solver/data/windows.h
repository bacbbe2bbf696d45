/* Cutting trajectories into windows, in each of which the model runs freely from a start state. */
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

/* Anchored windows from one row with every state measured to the next. There are none if such rows are rare.
 */
Windows windows_of_transitions(Arena *arena, const Records *records);

/* At most `most` of the windows, spread evenly. */
Windows windows_thin(Arena *arena, Windows windows, int most);
/* The same, in `bursts` of `length` neighbours. */
Windows windows_thin_in_bursts(Arena *arena, Windows windows, int bursts, int length);

int windows_measured_rows(const Records *records);
/* The most measured rows in any trajectory. */
int windows_longest_run(const Records *records);
