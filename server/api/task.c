#include "api/task.h"

#include <math.h>
#include <string.h>

#include "bounds.h"
#include "format/json_write.h"

const TaskType *const TASK_TYPES[TASK_TYPE_COUNT] = {
    &PLAN_TASK, &SIMULATE_TASK, &SAMPLE_TASK, &TRAIN_TASK, &PREDICT_TASK, &FIELD_TASK, &CLOSED_LOOP_TASK};

int task_type_index(const char *name) {
    int index = TASK_TYPE_COUNT - 1;
    while (index >= 0 && strcmp(TASK_TYPES[index]->name, name) != 0)
        index--;
    return index;
}

static bool read_type(Reading in, void *value) {
    const char *names[TASK_TYPE_COUNT];
    for (int i = 0; i < TASK_TYPE_COUNT; i++)
        names[i] = TASK_TYPES[i]->name;
    in.field = &(Field){"type", CHOICES(names)};
    int index;
    if (!read_choice(in, &index))
        return false;
    *(const TaskType **)value = TASK_TYPES[index];
    return true;
}

bool task_decode(Reading in, const Library *library, const TaskType *type, Task *task) {
    static const Field TIME_LIMIT = {"time_limit", read_positive, AT(Task, time_limit)};
    const Field type_field = {"type", read_type, AT(Task, type), .required = !type};
    *task = (Task){.type = type, .time_limit = INFINITY};
    if (!read_field(in, &type_field, task) || !read_field(in, &TIME_LIMIT, task))
        return false;
    if (type && task->type != type)
        return error_invalid(in.error, "type", "this endpoint runs a %s; post a %s to /v1/jobs", type->name,
                             task->type->name);
    task->request = arena_alloc(in.arena, 1, task->type->request_size);
    return task->type->decode(in, library, task->request);
}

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
