/* The record of jobs. Each change of state is one guarded statement, so that a job ends exactly once.
 *
 *     queued -> running -> succeeded | failed          queued | running -> cancelled
 *     running -> queued, when its worker stops or dies */
#pragma once

#include "api/library.h"
#include "common/problem.h"
#include "store/idempotency_table.h"

typedef enum { JOB_QUEUED, JOB_RUNNING, JOB_SUCCEEDED, JOB_FAILED, JOB_CANCELLED, JOB_STATE_COUNT } JobState;

extern const char *const JOB_STATE_NAMES[JOB_STATE_COUNT];

/* Strings that do not apply are NULL. */
typedef struct {
    const char *id, *type;
    JobState state;
    const char *created, *started, *ended;
    const char *error, *pointer;
    ProblemId error_type; /* if it has an error */
    const char *batch;
    const char *variant, *source, *result; /* JSON */
} Job;

static inline bool job_has_ended(const Job *job) {
    return job->state > JOB_RUNNING;
}

/* A job's request, or its copy of a document. An empty text stands for the one that its batch has. */
typedef struct {
    const char *kind, *id, *text;
} JobInput;

typedef LIST(JobInput) JobInputs;

typedef ResultRows Jobs;

Job job_at(Jobs jobs, int index);

typedef struct {
    const char *id, *type;
    const char *source; /* see jobs/source.h */
    JobInputs inputs;
    const char *variant; /* in a batch */
} NewJob;

/* ERROR_BUSY if more than `max_queued` would be waiting. */
bool job_insert(Database *database, Arena *arena, const NewJob *job, IdempotencyKey idempotency,
                int max_queued, Error *error);
/* The two halves of that, for a transaction that inserts `count` jobs. */
void job_add_insertion(Arena *arena, const NewJob *job, Statements *statements);
bool jobs_insert(Database *database, Arena *arena, Statements statements, int count, int max_queued,
                 Error *error);

/* None once the job has ended. */
bool job_inputs(Database *database, Arena *arena, const char *id, JobInputs *inputs, Error *error);

/* These give the jobs that they changed, and leave alone any that is in no state for it. None leaves through
 * arena_try(). */

/* With a NULL id, the oldest. */
bool job_claim(Database *database, Arena *arena, const char *id, Jobs *changed, Error *error);
/* The product's id may be NULL. */
bool job_succeed(Database *database, Arena *arena, const char *id, const char *result,
                 const NewDocument *product, Jobs *changed, Error *error);
bool job_fail(Database *database, Arena *arena, const char *id, const Error *cause, Jobs *changed,
              Error *error);
/* Returns a job to the queue, as if it had never started. */
bool job_release(Database *database, Arena *arena, const char *id, Jobs *changed, Error *error);
/* Queues a job whose worker died, or fails one that keeps being there when that happens. A NULL id stands for
 * all that are running. */
bool job_retry(Database *database, Arena *arena, const char *id, Jobs *changed, Error *error);
bool job_cancel(Database *database, Arena *arena, const char *id, Jobs *changed, Error *error);

bool job_delete(Database *database, Arena *arena, const char *id, Error *error);
/* Deletes a portion of those that ended over `days` ago. */
bool jobs_prune(Database *database, Arena *arena, double days, int *deleted, Error *error);

bool job_find(Database *database, Arena *arena, const char *id, Job *job, Error *error);
/* Without results. A `state` of JOB_STATE_COUNT lists all. */
bool job_list(Database *database, Arena *arena, JobState state, Page *page, Jobs *jobs, Error *error);

/* Jobs are numbered in the order of their arrival. This counts those up to `last`. */
bool job_count(Database *database, Arena *arena, JobState state, long long last, int *count, Error *error);
/* The ids of some queued jobs that follow `*last`, which it moves on. */
bool job_next_queued(Database *database, Arena *arena, long long *last, Names *ids, Error *error);
/* A name that no other database's jobs are published under. */
bool job_stream_name(Database *database, Arena *arena, const char **name, Error *error);

/* SQL that batch_table.c shares. A result may follow the columns. Without each plus, SQLite 3.40 would
 * scan the whole of the other table for every row after RETURNING. */
#define JOB_COLUMNS                                                                                      \
    "seq, id, type, state, created, started, ended, error, pointer, "                                    \
    "(SELECT batch FROM batch_jobs WHERE job = +id), (SELECT variant FROM batch_jobs WHERE job = +id), " \
    "(SELECT source FROM job_sources WHERE job = +seq)"
#define END_JOBS_AS(state) "UPDATE jobs SET state = '" state "', ended = " SQL_NOW
#define CANCEL_JOBS(which) END_JOBS_AS("cancelled") which " AND ended IS NULL RETURNING " JOB_COLUMNS
