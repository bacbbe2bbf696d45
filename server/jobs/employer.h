/* Where workers get their jobs, and leave the results: the daemon's own queue, or a daemon far away. */
#pragma once

#include "api/library.h"
#include "store/job_table.h"

enum { ID_SIZE = 32 };

/* A worker's right to run a job, until the job ends or is taken away. */
typedef struct {
    char job[ID_SIZE]; /* empty if there is none */
    char token[ID_SIZE];
} Lease;

/* As the solver's Progress, but it owns its words. */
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
} Ending;

/* Each calling thread has a desk of its own, numbered from 0. */
typedef struct {
    void *context;
    double report_seconds;
    /* Waits a moment for a job. */
    bool (*take)(void *context, int desk, Arena *arena, Lease *lease, Error *error);
    bool (*fetch)(void *context, int desk, Arena *arena, const Lease *lease, JobInputs *inputs, Error *error);
    /* Whether the job is still wanted. */
    bool (*report)(void *context, int desk, Arena *arena, const Lease *lease, JobProgress progress);
    /* Does nothing once the lease has ended. After ERROR_RESOURCE or ERROR_BUSY, it may work later. */
    bool (*finish)(void *context, int desk, Arena *arena, const Lease *lease, Ending ending, Error *error);
} Employer;
