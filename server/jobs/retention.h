/* Deletes what has been kept for long enough. */
#pragma once

#include "runtime/chore.h"
#include "store/database.h"

typedef struct {
    Database *database;
    double job_days; /* from a job's end; 0 keeps jobs for ever */
    Chore chore;
} Retention;

/* Stop it with chore_stop(). */
bool retention_start(Retention *retention, size_t budget, Error *error);
