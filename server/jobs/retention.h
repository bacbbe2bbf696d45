/* Deletes what has been kept for long enough. */
#pragma once

#include "runtime/periodic_task.h"
#include "store/database.h"

typedef struct {
    Database *database;
    double job_days; /* from a job's end; 0 keeps jobs for ever */
    PeriodicTask task;
} Retention;

/* Stop it with periodic_task_stop(). */
bool retention_start(Retention *retention, size_t budget, Error *error);
