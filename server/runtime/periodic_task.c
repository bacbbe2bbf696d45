#include "runtime/periodic_task.h"

#include <string.h>

#include "base/monitor.h"
#include "runtime/log.h"

static bool run_once(void *context, Error *error) {
    const PeriodicTask *task = context;
    return task->work(task->context, task->arena, error);
}

static void *repeat(void *context) {
    PeriodicTask *task = context;
    for (Error last = {0};;) {
        const unsigned long seen = event_count_read(&task->wakeup);
        const bool stopping = task->stopping;
        Error error;
        if (arena_try(task->arena, run_once, task, &error))
            error = (Error){0};
        else if (strcmp(error.message, last.message) != 0) /* a fault that lasts is logged once */
            log_fault("cannot %s: %s", task->purpose, error.message);
        last = error;
        arena_rewind(task->arena, (ArenaMark){0});
        if (stopping)
            return NULL;
        event_count_wait(&task->wakeup, seen, clock_seconds() + task->seconds);
    }
}

bool periodic_task_start(PeriodicTask *task, size_t budget, Error *error) {
    task->wakeup = (EventCount)EVENT_COUNT_INITIALIZER;
    task->arena = arena_create(budget);
    if (task->arena && pthread_create(&task->thread, NULL, repeat, task) == 0)
        return true;
    arena_destroy(task->arena);
    task->arena = NULL;
    return error_set(error, ERROR_RESOURCE, "cannot start a thread to %s", task->purpose);
}

void periodic_task_wake(PeriodicTask *task) {
    event_count_advance(&task->wakeup);
}

void periodic_task_stop(PeriodicTask *task) {
    if (!task->arena)
        return;
    task->stopping = true;
    periodic_task_wake(task);
    pthread_join(task->thread, NULL);
    arena_destroy(task->arena);
    task->arena = NULL;
}
