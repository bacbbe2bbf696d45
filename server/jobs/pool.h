/* Worker threads, which run an employer's jobs. */
#pragma once

#include "jobs/employer.h"
#include "runtime/priority.h"

typedef struct Pool Pool;

/* How many of its employer's desks a pool uses. */
int pool_desks(int workers);

/* `budget` bounds the memory of each job. */
Pool *pool_start(Employer employer, int workers, size_t budget, Priority *priority, Error *error);
/* Hands the running jobs back, and frees the pool, which may be NULL. */
void pool_stop(Pool *pool);
