/* The worker threads. The queue itself is the database: they take jobs from it and put results in it. */
#pragma once

#include "base/monitor.h"
#include "store/job_table.h"

typedef struct Pool Pool;

/* `budget` bounds the memory of each job. While `*urgent` is above 0, jobs take only the processor time that
 * nothing else wants. */
Pool *pool_start(Database *database, int workers, size_t budget, const atomic_int *urgent, Error *error);
/* Returns running jobs to the queue, and ends every wait. The pool can still be asked until it is freed. */
void pool_stop(Pool *pool);
void pool_free(Pool *pool);

/* Call after `*urgent` has risen, for the jobs that are running already. */
void pool_yield(Pool *pool);
/* Call after a job has been queued. */
void pool_notify(Pool *pool);
/* Call after a job has been cancelled or deleted: stops its worker, and tells those who wait for it. A NULL
 * id stands for every job. */
void pool_interrupt(Pool *pool, const char *id);

/* Reads a job once it has ended, `seconds` have passed or the pool is stopping. */
bool pool_await(Pool *pool, Arena *arena, const char *id, double seconds, Job *job, Error *error);
/* A job's latest progress. Only a running job's has a phase. */
Progress pool_progress(Pool *pool, const Job *job);
