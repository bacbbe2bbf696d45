#include "api/task.h"

#include <math.h>

#include "bounds.h"
#include "common/json_write.h"

static bool check_result(double numbers, Error *error) {
    return numbers <= MAX_RESULT_NUMBERS ||
           error_set(error, ERROR_TOO_LARGE,
                     "the result would have %.0f numbers, and the limit is %d; ask for less", numbers,
                     MAX_RESULT_NUMBERS);
}

bool task_validate(Arena *arena, const Task *task, bool stored, Error *error) {
    const ArenaMark mark = arena_mark(arena);
    if (!task->type->validate(arena, task->request, error))
        return false;
    arena_rewind(arena, mark);
    Footprint footprint = task->type->footprint(task->request);
    footprint.besides += (stored ? STORED_COPIES : 1) * footprint.numbers * JSON_NUMBER_BYTES;
    return footprint_check(arena, &footprint, "request", error) && check_result(footprint.numbers, error);
}

bool task_run(Arena *arena, const Task *task, Monitor monitor, Outcome *outcome, Error *error) {
    monitor.deadline = isfinite(task->time_limit) ? clock_seconds() + task->time_limit : 0;
    *outcome = (Outcome){.result.arena = arena};
    if (!task->validated && !task_validate(arena, task, false, error))
        return false;
    /* Growing by stages would take up to four times as much. */
    text_reserve(&outcome->result, (size_t)task->type->footprint(task->request).numbers * JSON_NUMBER_BYTES);
    json_begin_object(&outcome->result, NULL);
    if (!task->type->run(arena, task->request, &monitor, outcome, error))
        return false;
    json_end_object(&outcome->result);
    return true;
}
