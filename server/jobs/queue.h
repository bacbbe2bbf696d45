/* Hands jobs to workers, and tells those who wait how they end. The jobs themselves are in the database. */
#pragma once

#include "api/task_types.h"
#include "jobs/job_source.h"
#include "runtime/metrics.h"
#include "runtime/periodic_task.h"
#include "store/batch_table.h"

typedef struct Queue Queue;

typedef struct {
    atomic_ulong ended[TASK_TYPE_COUNT][JOB_STATE_COUNT];
    atomic_ulong returns; /* to the queue, of jobs that had started */
    Histogram run_time[TASK_TYPE_COUNT];
} JobMetrics;

/* NULL when out of memory. */
Queue *queue_create(Database *database);
/* At start-up: returns the jobs that a crash interrupted. */
bool queue_recover(Queue *queue, Arena *arena, Error *error);
/* Ends every wait, and gives out no more jobs. */
void queue_close(Queue *queue);
void queue_free(Queue *queue);

const JobMetrics *queue_metrics(const Queue *queue);

/* For clients */

/* Call after jobs have been stored. */
void queue_notify(Queue *queue);
/* job_cancel() or batch_cancel(). */
typedef bool CancelJobs(Database *database, Arena *arena, const char *id, Jobs *changed, Error *error);
/* Leaves alone what has ended, or does not exist. Call it before deleting, too. */
bool queue_cancel(Queue *queue, Arena *arena, CancelJobs *cancel, const char *id, Error *error);

typedef struct {
    double deadline;              /* on clock_seconds() */
    const atomic_bool *abandoned; /* ends the wait early */
} Wait;

/* Reads a job once it has ended, the wait is over or the queue is closed. */
bool queue_await(Queue *queue, Arena *arena, const char *id, Wait wait, Job *job, Error *error);
bool queue_await_batch(Queue *queue, Arena *arena, const char *id, Wait wait, Batch *batch, Error *error);
JobProgress queue_progress(Queue *queue, const Job *job);

/* For workers */

JobSource queue_job_source(Queue *queue);

/* Wakes `listener` whenever jobs are queued. Call before any other thread can queue one. */
void queue_subscribe(Queue *queue, PeriodicTask *listener);
/* Starts a job, or with a NULL id the oldest, for a worker that may be silent for `timeout` seconds. The
 * lease is left alone if that job is not queued. */
bool queue_grant(Queue *queue, Arena *arena, const char *id, double timeout, Lease *lease, Error *error);
/* Takes jobs back from workers that have been silent for too long, or from all remote ones once the queue is
 * closed. */
bool queue_expire_leases(Queue *queue, Arena *arena, Error *error);
