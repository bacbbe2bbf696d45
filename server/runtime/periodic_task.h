/* Work that a thread of its own does at once, then at intervals, and once more when it is stopped. */
#pragma once

#include "base/arena.h"
#include "runtime/event_count.h"

/* Runs under arena_try(), in an arena that is emptied each time. */
typedef bool PeriodicWork(void *context, Arena *arena, Error *error);

typedef struct {
    const char *purpose; /* as in "cannot <purpose>", for the log */
    PeriodicWork *work;
    void *context;
    double seconds; /* between runs; may be infinite */

    /* Set by periodic_task_start(). */
    Arena *arena;
    pthread_t thread;
    EventCount wakeup;
    atomic_bool stopping;
} PeriodicTask;

bool periodic_task_start(PeriodicTask *task, size_t budget, Error *error);
/* Runs the work again as soon as it can. */
void periodic_task_wake(PeriodicTask *task);
/* Does nothing to a task that is not running. */
void periodic_task_stop(PeriodicTask *task);
