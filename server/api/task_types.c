#include "api/task_types.h"

#include <math.h>
#include <string.h>

#define TASK_ADDRESS(type) &(type),
const TaskType *const TASK_TYPES[TASK_TYPE_COUNT] = {TASK_TYPE_TABLE(TASK_ADDRESS)};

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
