#include "delay/history.h"

#include <math.h>

#include "base/capacity.h"
#include "base/rows.h"

static History create(Arena *arena, int controls, int capacity) {
    return (History){controls,
                     capacity,
                     0,
                     0,
                     NEW(arena, double, capacity),
                     NEW(arena, double, (size_t)capacity *controls)};
}

History history_create(Arena *arena, int controls) {
    return create(arena, controls, HISTORY_LENGTH);
}

void history_keep_since(Arena *arena, History *history, double time) {
    if (history->count - history->first < history->capacity ||
        history_time(history, history->first + 1) <= time)
        return;
    if (history->capacity >= MAX_HISTORY)
        arena_raise(arena, ERROR_TOO_LARGE,
                    "a controller can keep %d steps within its delay and its longest dead time", MAX_HISTORY);
    History larger = create(arena, history->controls, 2 * history->capacity);
    larger.first = larger.count = history->first;
    for (long entry = history->first; entry < history->count; entry++)
        row_copy(history_add(&larger, history_time(history, entry)), history_values(history, entry),
                 (size_t)history->controls);
    *history = larger;
}

double *history_add(History *history, double time) {
    history->times[history->count % history->capacity] = time;
    history->count++;
    if (history->count - history->first > history->capacity)
        history->first++;
    return history_latest(history);
}

void history_shift(const History *history, double shift) {
    for (long entry = history->first; shift != 0 && entry < history->count; entry++)
        history->times[entry % history->capacity] += shift;
}

long history_entry_at(const History *history, double time) {
    long low = history->first, high = history->count - 1;
    if (history_time(history, high) <= time)
        return high;
    while (high - low > 1) {
        const long middle = low + (high - low) / 2;
        *(history_time(history, middle) <= time ? &low : &high) = middle;
    }
    return low;
}

double history_time(const History *history, long entry) {
    return history->times[entry % history->capacity];
}

double *history_values(const History *history, long entry) {
    return history->values + entry % history->capacity * history->controls;
}

double *history_latest(const History *history) {
    return history_values(history, history->count - 1);
}

double history_latest_time(const History *history) {
    return history_time(history, history->count - 1);
}

double *history_at(const History *history, double time, double *until) {
    const long entry = history_entry_at(history, time);
    *until = entry + 1 < history->count ? history_time(history, entry + 1) : INFINITY;
    return history_values(history, entry);
}
