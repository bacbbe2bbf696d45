/* The record of jobs. Each change of state is one guarded statement, so that a job ends exactly once.
 *
 *     queued -> running -> succeeded | failed          queued | running -> cancelled
 *     running -> queued, when the daemon stops or has crashed */
#pragma once

#include "api/library.h"
#include "store/database.h"

typedef enum { JOB_QUEUED, JOB_RUNNING, JOB_SUCCEEDED, JOB_FAILED, JOB_CANCELLED, JOB_STATE_COUNT } JobState;

extern const char *const JOB_STATE_NAMES[JOB_STATE_COUNT];

/* Strings that do not apply are NULL. */
typedef struct {
    const char *id, *type;
    JobState state;
    const char *created, *started, *ended;
    const char *error, *pointer;
    const char *result; /* JSON */
} Job;

static inline bool job_has_ended(const Job *job) {
    return job->state > JOB_RUNNING;
}

/* A job's request, or its copy of a document. */
typedef struct {
    const char *kind, *id, *text;
} JobInput;

typedef LIST(JobInput) JobInputs;

/* Fills in the rest of a job that has its id and type. ERROR_BUSY when `max_queued` are waiting. */
bool job_insert(Database *database, Arena *arena, Job *job, JobInputs inputs, int max_queued, Error *error);
/* Starts the oldest queued job. Its id is NULL if there is none. */
bool job_claim(Database *database, Arena *arena, Job *job, Error *error);
/* The text of one of a job's inputs, or NULL. */
const char *job_input(Database *database, Arena *arena, const char *job, const char *kind, const char *id,
                      Error *error);

/* These three leave alone a job that is no longer running. The product's id may be NULL. */
bool job_succeed(Database *database, Arena *arena, const char *id, const char *result,
                 const NewDocument *product, Error *error);
bool job_fail(Database *database, Arena *arena, const char *id, const Error *cause, Error *error);
/* Returns a job to the queue, as if it had never started. */
bool job_release(Database *database, Arena *arena, const char *id, Error *error);

/* Leaves alone a job that has ended, or does not exist. */
bool job_cancel(Database *database, Arena *arena, const char *id, Error *error);
bool job_delete(Database *database, Arena *arena, const char *id, Error *error);
/* At start-up: queues the jobs that a crash interrupted, or fails those that keep being there when one comes.
 */
bool job_recover(Database *database, Arena *arena, Error *error);

bool job_find(Database *database, Arena *arena, const char *id, Job *job, Error *error);
/* Without results. A `state` of JOB_STATE_COUNT lists all. */
Job *job_list(Database *database, Arena *arena, JobState state, Page *page, int *count, Error *error);
