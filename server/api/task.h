/* A request for computation. The same code serves it at once or as a job: JSON in, JSON out. */
#pragma once

#include "api/library.h"
#include "base/footprint.h"

typedef struct {
    Text result;         /* a JSON object */
    NewDocument product; /* to be stored together with the result; its id is NULL if there is none */
} Outcome;

enum { STORED_COPIES = 2 }; /* SQLite makes one of whatever it is given to store */

typedef struct {
    const char *name;
    size_t request_size;
    /* Fills in the solver's request, which starts out zeroed. */
    bool (*decode)(Reading in, const Library *library, void *request);
    /* Finds what run() would refuse, without doing the work. */
    bool (*validate)(Arena *arena, const void *request, Error *error);
    /* The memory that run() will need for a valid request. */
    Footprint (*footprint)(const void *request);
    /* Adds the result's members to outcome->result. */
    bool (*run)(Arena *arena, const void *request, const Monitor *monitor, Outcome *outcome, Error *error);
    /* Refuses a request that can only run as a job. May be NULL. */
    bool (*check_direct)(const void *request, Error *error);
} TaskType;

/* The fields of every request, which task_decode() reads. */
#define TASK_FIELDS           \
    {.name = "time_limit"}, { \
        .name = "type"        \
    }

typedef struct {
    const TaskType *type;
    void *request;
    double time_limit; /* in seconds; infinite when absent */
    bool validated;    /* as a job was, when it was posted */
} Task;

/* Refuses a task that is wrong, or that will not fit in the arena's budget, with its result `stored` or not.
 */
bool task_validate(Arena *arena, const Task *task, bool stored, Error *error);
/* Does that first, unless it is `validated`. The monitor's deadline is set from the time limit. */
bool task_run(Arena *arena, const Task *task, Monitor monitor, Outcome *outcome, Error *error);
