/* Where workers get their jobs, and leave the results: the daemon's own queue, or a remote daemon. */
#pragma once

#include "api/library.h"
#include "store/job_table.h"

enum { ID_SIZE = 32 }; /* holds what new_id() makes: a short prefix and 16 digits */

/* A worker's right to run a job, until the job ends or is taken away. */
typedef struct {
    char job[ID_SIZE]; /* empty if there is none */
    char token[ID_SIZE];
} Lease;

/* As the solver's Progress, but with its own copy of the phase. */
typedef struct {
    char phase[32]; /* empty unless the job is running */
    double fraction, objective;
    int iteration;
} JobProgress;

#define JOB_STARTING ((JobProgress){.phase = "starting", .objective = NAN})

/* With neither a result nor a cause, the job goes back to the queue. */
typedef struct {
    const char *result;
    NewDocument product; /* its id is NULL if there is none */
    const Error *cause;
} JobCompletion;

/* Each calling thread passes its own `slot`, numbered from 0, so that a source can keep a connection for each
 * without a lock. */
typedef struct {
    void *context;
    double report_seconds;
    /* Waits briefly for a job. The lease stays empty if none came. */
    bool (*take)(void *context, int slot, Arena *arena, Lease *lease, Error *error);
    bool (*fetch)(void *context, int slot, Arena *arena, const Lease *lease, JobInputs *inputs, Error *error);
    /* Whether the job is still wanted. */
    bool (*report)(void *context, int slot, Arena *arena, const Lease *lease, JobProgress progress);
    /* Does nothing once the lease has ended. After ERROR_RESOURCE or ERROR_BUSY, it may work later. */
    bool (*finish)(void *context, int slot, Arena *arena, const Lease *lease, JobCompletion completion,
                   Error *error);
} JobSource;
