/* Hands jobs to workers, and tells those who wait how they end. The jobs themselves are in the database. */
#pragma once

#include "api/task.h"
#include "jobs/employer.h"
#include "runtime/metrics.h"

typedef struct Queue Queue;

typedef struct {
    atomic_ulong ended[TASK_TYPE_COUNT][JOB_STATE_COUNT];
    Histogram run_time[TASK_TYPE_COUNT];
} JobFigures;

/* NULL when out of memory. */
Queue *queue_create(Database *database);
/* At start-up: returns the jobs that a crash interrupted. */
bool queue_recover(Queue *queue, Arena *arena, Error *error);
/* Ends every wait, and gives out no more jobs. */
void queue_close(Queue *queue);
void queue_free(Queue *queue);

const JobFigures *queue_figures(const Queue *queue);

/* For clients */

/* Call after jobs have been stored. */
void queue_notify(Queue *queue);
/* Leaves alone a job that has ended, or does not exist. */
bool queue_cancel(Queue *queue, Arena *arena, const char *id, Error *error);
bool queue_delete(Queue *queue, Arena *arena, const char *id, Error *error);

typedef struct {
    double deadline;              /* on clock_seconds() */
    const atomic_bool *abandoned; /* ends the wait early */
} Wait;

/* Reads a job once it has ended, the wait is over or the queue is closed. */
bool queue_await(Queue *queue, Arena *arena, const char *id, Wait wait, Job *job, Error *error);
JobProgress queue_progress(Queue *queue, const Job *job);

/* For workers */

Employer queue_employer(Queue *queue);
