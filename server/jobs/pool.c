#include "jobs/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "jobs/snapshot.h"
#include "runtime/log.h"
#include "runtime/periodic_task.h"

static const double RETRY_SECONDS = 1; /* trades a quick recovery against load on what has failed */
/* A reporter thread renews its workers' leases one by one. Within the default lease of 10 s, this many may
 * each take 0.6 s. */
enum { WORKERS_PER_REPORTER = 16 };

typedef struct {
    Pool *pool;
    int slot;
    pthread_t thread;
    Arena *arena;
    atomic_bool cancelled;

    pthread_mutex_t lock; /* for others to read these two */
    Lease lease;
    JobProgress progress;

    Task task;
    Outcome outcome;
    JobCompletion completion;

    PeriodicTask reporter; /* only in a group's first worker; a thread apart, so no job can delay it */
} Worker;

struct Pool {
    JobSource source;
    Priority *priority;
    EventCount stop;
    int worker_count;
    Worker workers[];
};

static bool is_stopping(Pool *pool) {
    return event_count_read(&pool->stop) > 0;
}

static void pause_before_retry(Pool *pool) {
    event_count_wait(&pool->stop, 0, clock_seconds() + RETRY_SECONDS);
}

static void note_progress(void *context, const Progress *progress) {
    Worker *worker = context;
    JobProgress noted = {.fraction = progress->fraction, progress->objective, progress->iteration};
    snprintf(noted.phase, sizeof noted.phase, "%s", progress->phase);
    pthread_mutex_lock(&worker->lock);
    worker->progress = noted;
    pthread_mutex_unlock(&worker->lock);
}

static bool report_group(void *context, Arena *arena, Error *error) {
    (void)error;
    Worker *first = context;
    const Pool *pool = first->pool;
    const JobSource *source = &pool->source;
    const int slot = pool->worker_count + first->slot / WORKERS_PER_REPORTER;
    const Worker *end = first + min_int(WORKERS_PER_REPORTER, pool->worker_count - first->slot);
    for (Worker *worker = first; worker < end; worker++) {
        pthread_mutex_lock(&worker->lock);
        const Lease lease = worker->lease;
        const JobProgress progress = worker->progress;
        pthread_mutex_unlock(&worker->lock);
        if (!*lease.job || source->report(source->context, slot, arena, &lease, progress))
            continue;
        pthread_mutex_lock(&worker->lock);
        if (strcmp(worker->lease.token, lease.token) == 0)
            worker->cancelled = true;
        pthread_mutex_unlock(&worker->lock);
    }
    return true;
}

static void set_lease(Worker *worker, Lease lease) {
    pthread_mutex_lock(&worker->lock);
    worker->lease = lease;
    worker->progress = JOB_STARTING;
    worker->cancelled = is_stopping(worker->pool);
    pthread_mutex_unlock(&worker->lock);
}

/* The stages of a job. Each runs under arena_try(). */

static bool take(void *context, Error *error) {
    Worker *worker = context;
    const JobSource *source = &worker->pool->source;
    Lease lease = {0};
    const bool asked = source->take(source->context, worker->slot, worker->arena, &lease, error);
    set_lease(worker, lease);
    return asked;
}

static bool prepare(void *context, Error *error) {
    Worker *worker = context;
    const JobSource *source = &worker->pool->source;
    JobInputs inputs;
    return source->fetch(source->context, worker->slot, worker->arena, &worker->lease, &inputs, error) &&
           snapshot_restore(worker->arena, inputs, &worker->task, error);
}

static bool compute(void *context, Error *error) {
    Worker *worker = context;
    const Monitor monitor = {.cancelled = &worker->cancelled, .report = note_progress, .context = worker};
    if (!task_run(worker->arena, &worker->task, monitor, &worker->outcome, error))
        return false;
    worker->completion = (JobCompletion){text_string(&worker->outcome.result), worker->outcome.product, NULL};
    return true;
}

static bool finish(void *context, Error *error) {
    Worker *worker = context;
    const JobSource *source = &worker->pool->source;
    return source->finish(source->context, worker->slot, worker->arena, &worker->lease, worker->completion,
                          error);
}

/* Repeats a stage while the disk is full or the daemon is absent, for as long as the job is wanted. */
static bool run_with_retries(Worker *worker, bool (*stage)(void *, Error *), Error *error) {
    const ArenaMark mark = arena_mark(worker->arena);
    for (int tries = 1; !arena_try(worker->arena, stage, worker, error); tries++) {
        if (worker->cancelled || (error->kind != ERROR_RESOURCE && error->kind != ERROR_BUSY))
            return false;
        if (tries == 1)
            log_fault("%s is held up, and will try again: %s", worker->lease.job, error->message);
        arena_rewind(worker->arena, mark);
        pause_before_retry(worker->pool);
    }
    return true;
}

static void run(Worker *worker) {
    Error cause, error;
    if (run_with_retries(worker, prepare, &cause) &&
        priority_run_apart(worker->pool->priority, (Computation){worker->arena, compute, worker}, &cause) &&
        run_with_retries(worker, finish, &cause))
        return;
    arena_rewind(worker->arena, (ArenaMark){0}); /* the budget may be spent */
    worker->completion = (JobCompletion){.cause = worker->cancelled ? NULL : &cause};
    if (!run_with_retries(worker, finish, &error))
        log_fault("cannot hand %s back: %s", worker->lease.job, error.message);
}

static void *work(void *context) {
    Worker *worker = context;
    for (bool failing = false; !is_stopping(worker->pool); arena_rewind(worker->arena, (ArenaMark){0})) {
        Error error;
        const bool failed_before = failing;
        failing = !arena_try(worker->arena, take, worker, &error);
        if (failing && !failed_before)
            log_fault("cannot take a job: %s", error.message);
        if (failing)
            pause_before_retry(worker->pool);
        else if (*worker->lease.job)
            run(worker);
        set_lease(worker, (Lease){0});
    }
    return NULL;
}

int pool_slots(int workers) {
    return workers + (workers + WORKERS_PER_REPORTER - 1) / WORKERS_PER_REPORTER;
}

static bool start_reporters(Pool *pool, size_t budget, Error *error) {
    for (int i = 0; i < pool->worker_count; i += WORKERS_PER_REPORTER) {
        Worker *first = &pool->workers[i];
        first->reporter =
            (PeriodicTask){"report progress", report_group, first, .seconds = pool->source.report_seconds};
        if (!periodic_task_start(&first->reporter, budget, error))
            return false;
    }
    return true;
}

Pool *pool_start(JobSource source, int workers, size_t budget, Priority *priority, Error *error) {
    Pool *pool = calloc(1, sizeof *pool + (size_t)workers * sizeof(Worker));
    if (!pool) {
        error_set(error, ERROR_RESOURCE, "out of memory");
        return NULL;
    }
    *pool = (Pool){source, priority, .stop = EVENT_COUNT_INITIALIZER};
    for (; pool->worker_count < workers; pool->worker_count++) {
        Worker *worker = &pool->workers[pool->worker_count];
        *worker = (Worker){pool, pool->worker_count, .arena = arena_create(budget),
                           .lock = PTHREAD_MUTEX_INITIALIZER};
        if (!worker->arena || pthread_create(&worker->thread, NULL, work, worker) != 0) {
            error_set(error, ERROR_RESOURCE, "cannot start %d workers; lower --workers", workers);
            arena_destroy(worker->arena);
            break;
        }
    }
    if (pool->worker_count == workers && start_reporters(pool, budget, error))
        return pool;
    pool_stop(pool);
    return NULL;
}

void pool_stop(Pool *pool) {
    if (!pool)
        return;
    event_count_advance(&pool->stop);
    for (Worker *worker = pool->workers; worker < pool->workers + pool->worker_count; worker++) {
        pthread_mutex_lock(&worker->lock);
        worker->cancelled = true;
        pthread_mutex_unlock(&worker->lock);
    }
    for (Worker *worker = pool->workers; worker < pool->workers + pool->worker_count; worker++) {
        pthread_join(worker->thread, NULL);
        arena_destroy(worker->arena);
    }
    for (int i = 0; i < pool->worker_count; i += WORKERS_PER_REPORTER)
        periodic_task_stop(&pool->workers[i].reporter);
    free(pool);
}
