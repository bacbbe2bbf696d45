/* Worker threads, which run the jobs of a JobSource. */
#pragma once

#include "jobs/job_source.h"
#include "runtime/priority.h"

typedef struct Pool Pool;

/* How many of its source's slots a pool uses: one for each worker, and one for each reporter thread. */
int pool_slots(int workers);

/* `budget` bounds the memory of each job. */
Pool *pool_start(JobSource source, int workers, size_t budget, Priority *priority, Error *error);
/* Hands the running jobs back, and frees the pool, which may be NULL. */
void pool_stop(Pool *pool);
