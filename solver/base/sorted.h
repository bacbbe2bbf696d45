/* Searching numbers that are in rising order. */
#pragma once

/* The index of the last that is at most `value`, or -1. */
static inline int sorted_last_at_most(const double *sorted, int count, double value) {
    int low = -1;
    for (int high = count; high - low > 1;) {
        const int middle = (low + high) / 2;
        *(sorted[middle] <= value ? &low : &high) = middle;
    }
    return low;
}
