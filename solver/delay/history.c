#include "delay/history.h"

#include <math.h>

History history_create(Arena *arena, int controls) {
    return (History){controls, 0, NEW(arena, double, HISTORY_LENGTH),
                     NEW(arena, double, HISTORY_LENGTH *controls)};
}

double *history_values(const History *history, long entry) {
    return history->values + entry % HISTORY_LENGTH * history->controls;
}

double history_time(const History *history, long entry) {
    return history->times[entry % HISTORY_LENGTH];
}

double *history_add(History *history, double time) {
    history->times[history->count % HISTORY_LENGTH] = time;
    return history_values(history, history->count++);
}

double *history_latest(const History *history) {
    return history_values(history, history->count - 1);
}

double history_latest_time(const History *history) {
    return history->times[(history->count - 1) % HISTORY_LENGTH];
}

double *history_at(const History *history, double time, double *until) {
    long entry = history->count - 1;
    *until = INFINITY;
    for (; entry > 0 && entry > history->count - HISTORY_LENGTH &&
           history->times[entry % HISTORY_LENGTH] > time;
         entry--)
        *until = history->times[entry % HISTORY_LENGTH];
    return history_values(history, entry);
}
