/* The record of batches. Triggers keep each one's counts, and remove it with its last job. */
#pragma once

#include "store/job_table.h"

typedef struct {
    const char *id, *created;
    int size;
    int ended[JOB_STATE_COUNT]; /* by state; jobs that were deleted later still count */
} Batch;

int batch_unfinished(const Batch *batch);
/* Running until all its jobs have ended; then failed if any did, else cancelled if any was. */
JobState batch_state(const Batch *batch);

typedef struct {
    const char *id;
    JobInputs inputs; /* that its jobs share */
    LIST(NewJob) jobs;
} NewBatch;

/* All of it or nothing. ERROR_BUSY if more than `max_queued` would be waiting. */
bool batch_insert(Database *database, Arena *arena, const NewBatch *batch, IdempotencyKey idempotency,
                  int max_queued, Error *error);
/* As job_cancel() and job_delete(), for each of its jobs. On a full disk, one call may cancel only some. */
bool batch_cancel(Database *database, Arena *arena, const char *id, Jobs *changed, Error *error);
bool batch_delete(Database *database, Arena *arena, const char *id, Error *error);

typedef ResultRows Batches;

Batch batch_at(Batches batches, int index);
bool batch_find(Database *database, Arena *arena, const char *id, Batch *batch, Error *error);
bool batch_list(Database *database, Arena *arena, Page *page, Batches *batches, Error *error);
/* In the order of its variants. */
bool batch_jobs(Database *database, Arena *arena, const char *id, bool with_results, Jobs *jobs,
                Error *error);
