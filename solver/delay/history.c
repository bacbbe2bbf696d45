#include "delay/history.h"

#include <math.h>

#include "base/capacity.h"
#include "base/rows.h"

static History create(Arena *arena, int controls, int capacity) {
    return (History){controls, capacity, 0, NEW(arena, double, capacity),
                     NEW(arena, double, (size_t)capacity *controls)};
}

History history_create(Arena *arena, int controls) {
    return create(arena, controls, HISTORY_LENGTH);
}

static long oldest_entry(const History *history) {
    return history->count > history->capacity ? history->count - history->capacity : 0;
}

void history_keep_since(Arena *arena, History *history, double time) {
    if (history->count < history->capacity || history_time(history, oldest_entry(history) + 1) <= time)
        return;
    if (history->capacity >= MAX_HISTORY)
        arena_raise(arena, ERROR_TOO_LARGE, "a controller can keep %d steps within its longest dead time",
                    MAX_HISTORY);
    History larger = create(arena, history->controls, 2 * history->capacity);
    for (long entry = oldest_entry(history); entry < history->count; entry++)
        row_copy(history_add(&larger, history_time(history, entry)), history_values(history, entry),
                 (size_t)history->controls);
    *history = larger;
}

double *history_add(History *history, double time) {
    history->times[history->count % history->capacity] = time;
    return history_values(history, history->count++);
}

long history_entry_at(const History *history, double time) {
    long entry = history->count - 1;
    while (entry > oldest_entry(history) && history_time(history, entry) > time)
        entry--;
    return entry;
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
