#include "jobs/pool.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jobs/beacon.h"
#include "jobs/snapshot.h"
#include "log.h"

/* An idle worker also looks again now and then, in case the database had failed it. */
enum { IDLE_SECONDS = 5, ID_SIZE = 64 };

static const Progress STARTING = {.phase = "starting", .objective = NAN};

typedef struct {
    Pool *pool;
    pthread_t thread;
    Arena *arena;
    atomic_bool cancelled;
    /* Guarded by Pool.board. */
    char job[ID_SIZE];
    Progress progress;
    pid_t computing; /* the thread that is computing the job, or 0 */
} Worker;

struct Pool {
    Database *database;
    const atomic_int *urgent;
    atomic_bool stopping;
    Beacon queued, ended;
    pthread_mutex_t claiming; /* held from taking a job to posting its id, so that no cancel falls between */
    pthread_mutex_t board;    /* never held across a disk access */
    int worker_count;
    Worker workers[];
};

static void report(void *context, const Progress *progress) {
    Worker *worker = context;
    pthread_mutex_lock(&worker->pool->board);
    worker->progress = *progress;
    pthread_mutex_unlock(&worker->pool->board);
}

static bool claim(Worker *worker, Job *job) {
    Pool *pool = worker->pool;
    Error error;
    *job = (Job){0};
    pthread_mutex_lock(&pool->claiming);
    if (!pool->stopping && !job_claim(pool->database, worker->arena, job, &error))
        log_line("cannot take a job: %s", error.message);
    pthread_mutex_lock(&pool->board);
    snprintf(worker->job, sizeof worker->job, "%s", job->id ? job->id : "");
    worker->progress = STARTING;
    worker->cancelled = false;
    pthread_mutex_unlock(&pool->board);
    pthread_mutex_unlock(&pool->claiming);
    return job->id != NULL;
}

/* Under Pool.board. Any other thread that wakes displaces an idle one at once, which niceness does not
 * ensure. */
static void yield_if_asked(const Worker *worker) {
    if (worker->computing && *worker->pool->urgent > 0)
        sched_setscheduler(worker->computing, SCHED_IDLE, &(struct sched_param){0});
}

void pool_yield(Pool *pool) {
    pthread_mutex_lock(&pool->board);
    for (const Worker *worker = pool->workers; worker < pool->workers + pool->worker_count; worker++)
        yield_if_asked(worker);
    pthread_mutex_unlock(&pool->board);
}

static void set_computing(Worker *worker, pid_t thread) {
    pthread_mutex_lock(&worker->pool->board);
    worker->computing = thread;
    yield_if_asked(worker);
    pthread_mutex_unlock(&worker->pool->board);
}

typedef struct {
    Worker *worker;
    Task task;
    Outcome outcome;
    Error *error;
    bool done;
} Computation;

static bool run_task(void *context, Error *error) {
    Computation *computation = context;
    Worker *worker = computation->worker;
    const Monitor monitor = {.cancelled = &worker->cancelled, .report = report, .context = worker};
    return task_run(worker->arena, &computation->task, monitor, &computation->outcome, error);
}

static void *compute(void *context) {
    Computation *computation = context;
    Worker *worker = computation->worker;
    set_computing(worker, gettid());
    computation->done = arena_try(worker->arena, run_task, computation, computation->error);
    set_computing(worker, 0);
    return NULL;
}

/* The computing gets a thread of its own, because one that has yielded cannot regain its priority, and must
 * not hold the database's or the log's lock while it waits for a core. */
static bool run_to_result(void *context, Error *error) {
    Worker *worker = context;
    Database *database = worker->pool->database;
    Computation computation = {worker, .error = error};
    Outcome *outcome = &computation.outcome;
    if (!snapshot_restore(worker->arena, database, worker->job, &computation.task, error))
        return false;
    pthread_t thread;
    if (pthread_create(&thread, NULL, compute, &computation) != 0)
        return error_set(error, ERROR_RESOURCE, "cannot start a thread for the job");
    pthread_join(thread, NULL);
    return computation.done && job_succeed(database, worker->arena, worker->job,
                                           text_string(&outcome->result), &outcome->product, error);
}

static void run(Worker *worker, const Job *job) {
    Pool *pool = worker->pool;
    const double start = clock_seconds();
    const ArenaMark mark = arena_mark(worker->arena);
    Error cause, error;
    const bool succeeded = arena_try(worker->arena, run_to_result, worker, &cause);
    const bool interrupted = worker->cancelled;
    if (!succeeded) {
        arena_rewind(worker->arena, mark); /* the budget may be spent */
        if (!(interrupted ? job_release(pool->database, worker->arena, job->id, &error)
                          : job_fail(pool->database, worker->arena, job->id, &cause, &error)))
            log_line("%s stays unfinished until a restart: %s", job->id, error.message);
    }
    beacon_raise(&pool->ended);
    const char *ending = interrupted ? "was stopped" : succeeded ? "succeeded" : "failed: ";
    log_line("%s (%s, %.3f s) %s%s", job->id, job->type, clock_seconds() - start, ending,
             succeeded || interrupted ? "" : cause.message);
}

static void *work(void *context) {
    Worker *worker = context;
    Pool *pool = worker->pool;
    for (unsigned long seen = beacon_count(&pool->queued); !pool->stopping;
         seen = beacon_count(&pool->queued)) {
        Job job;
        if (claim(worker, &job))
            run(worker, &job);
        else
            beacon_wait(&pool->queued, seen, clock_seconds() + IDLE_SECONDS);
        arena_rewind(worker->arena, (ArenaMark){0});
    }
    return NULL;
}

Pool *pool_start(Database *database, int workers, size_t budget, const atomic_int *urgent, Error *error) {
    Pool *pool = calloc(1, sizeof *pool + (size_t)workers * sizeof(Worker));
    if (!pool) {
        error_set(error, ERROR_RESOURCE, "out of memory");
        return NULL;
    }
    *pool = (Pool){database,
                   urgent,
                   .queued = BEACON_INITIALIZER,
                   .ended = BEACON_INITIALIZER,
                   .claiming = PTHREAD_MUTEX_INITIALIZER,
                   .board = PTHREAD_MUTEX_INITIALIZER};
    for (; pool->worker_count < workers; pool->worker_count++) {
        Worker *worker = &pool->workers[pool->worker_count];
        worker->pool = pool;
        worker->arena = arena_create(budget);
        if (!worker->arena || pthread_create(&worker->thread, NULL, work, worker) != 0) {
            error_set(error, ERROR_RESOURCE, "cannot start %d workers; lower --workers", workers);
            arena_destroy(worker->arena);
            pool_stop(pool);
            pool_free(pool);
            return NULL;
        }
    }
    return pool;
}

void pool_interrupt(Pool *pool, const char *id) {
    pthread_mutex_lock(&pool->claiming);
    for (Worker *worker = pool->workers; worker < pool->workers + pool->worker_count; worker++)
        if (!id || strcmp(worker->job, id) == 0)
            worker->cancelled = true;
    pthread_mutex_unlock(&pool->claiming);
    beacon_raise(&pool->ended);
}

void pool_stop(Pool *pool) {
    pool->stopping = true;
    pool_interrupt(pool, NULL);
    beacon_raise(&pool->queued);
    for (int i = 0; i < pool->worker_count; i++)
        pthread_join(pool->workers[i].thread, NULL);
}

void pool_free(Pool *pool) {
    for (int i = 0; i < pool->worker_count; i++)
        arena_destroy(pool->workers[i].arena);
    free(pool);
}

void pool_notify(Pool *pool) {
    beacon_raise(&pool->queued);
}

bool pool_await(Pool *pool, Arena *arena, const char *id, double seconds, Job *job, Error *error) {
    const double deadline = clock_seconds() + seconds;
    for (const ArenaMark mark = arena_mark(arena);; arena_rewind(arena, mark)) {
        const unsigned long seen = beacon_count(&pool->ended);
        if (!job_find(pool->database, arena, id, job, error))
            return false;
        if (job_has_ended(job) || pool->stopping || clock_seconds() >= deadline)
            return true;
        beacon_wait(&pool->ended, seen, deadline);
    }
}

Progress pool_progress(Pool *pool, const Job *job) {
    if (job->state != JOB_RUNNING)
        return (Progress){.fraction = job->state == JOB_SUCCEEDED, .objective = NAN};
    Progress progress = STARTING;
    pthread_mutex_lock(&pool->board);
    for (const Worker *worker = pool->workers; worker < pool->workers + pool->worker_count; worker++)
        if (strcmp(worker->job, job->id) == 0)
            progress = worker->progress;
    pthread_mutex_unlock(&pool->board);
    return progress;
}
