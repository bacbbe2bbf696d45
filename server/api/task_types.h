/* The table of the types of task, and decoding a request by its "type". */
#pragma once

#include "api/task.h"

/* A row for each TaskType, which a file of this folder defines. Every one can run as a job. */
// clang-format off
#define TASK_TYPE_TABLE(ROW) \
    ROW(PLAN_TASK)           \
    ROW(SIMULATE_TASK)       \
    ROW(SAMPLE_TASK)         \
    ROW(TRAIN_TASK)          \
    ROW(PREDICT_TASK)        \
    ROW(FIELD_TASK)          \
    ROW(CURVE_TASK)          \
    ROW(CLOSED_LOOP_TASK)
// clang-format on

#define TASK_DECLARATION(type) extern const TaskType type;
TASK_TYPE_TABLE(TASK_DECLARATION)

#define TASK_INDEX(type) type##_INDEX,
enum { TASK_TYPE_TABLE(TASK_INDEX) TASK_TYPE_COUNT };

extern const TaskType *const TASK_TYPES[TASK_TYPE_COUNT];

/* -1 for an unknown name. */
int task_type_index(const char *name);

/* With a NULL type, the request's "type" says. */
bool task_decode(Reading in, const Library *library, const TaskType *type, Task *task);
