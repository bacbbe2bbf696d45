#include "jobs/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "jobs/snapshot.h"
#include "runtime/chore.h"
#include "runtime/log.h"

static const double RETRY_SECONDS = 1;
/* A reporter speaks for its crew one by one, and must get round within a lease even on a slow network. */
enum { CREW_SIZE = 16 };

typedef struct {
    Pool *pool;
    int desk;
    pthread_t thread;
    Arena *arena;
    atomic_bool cancelled;

    pthread_mutex_t lock; /* for others to read these two */
    Lease lease;
    JobProgress progress;

    Task task;
    Outcome outcome;
    Ending ending;

    Chore reporter; /* of each crew's first. It goes on whatever they do, so that no lease runs out */
} Worker;

struct Pool {
    Employer employer;
    Priority *priority;
    Beacon stop;
    int worker_count;
    Worker workers[];
};

static bool is_stopping(Pool *pool) {
    return beacon_count(&pool->stop) > 0;
}

static void rest(Pool *pool) {
    beacon_wait(&pool->stop, 0, clock_seconds() + RETRY_SECONDS);
}

static void note_progress(void *context, const Progress *progress) {
    Worker *worker = context;
    JobProgress noted = {.fraction = progress->fraction, progress->objective, progress->iteration};
    snprintf(noted.phase, sizeof noted.phase, "%s", progress->phase);
    pthread_mutex_lock(&worker->lock);
    worker->progress = noted;
    pthread_mutex_unlock(&worker->lock);
}

static bool report_crew(void *context, Arena *arena, Error *error) {
    (void)error;
    Worker *first = context;
    const Pool *pool = first->pool;
    const Employer *employer = &pool->employer;
    const int desk = pool->worker_count + first->desk / CREW_SIZE;
    const Worker *end = first + min_int(CREW_SIZE, pool->worker_count - first->desk);
    for (Worker *worker = first; worker < end; worker++) {
        pthread_mutex_lock(&worker->lock);
        const Lease lease = worker->lease;
        const JobProgress progress = worker->progress;
        pthread_mutex_unlock(&worker->lock);
        if (!*lease.job || employer->report(employer->context, desk, arena, &lease, progress))
            continue;
        pthread_mutex_lock(&worker->lock);
        if (strcmp(worker->lease.token, lease.token) == 0)
            worker->cancelled = true;
        pthread_mutex_unlock(&worker->lock);
    }
    return true;
}

static void hold(Worker *worker, Lease lease) {
    pthread_mutex_lock(&worker->lock);
    worker->lease = lease;
    worker->progress = JOB_STARTING;
    worker->cancelled = is_stopping(worker->pool);
    pthread_mutex_unlock(&worker->lock);
}

/* The stages of a job. Each runs under arena_try(). */

static bool take(void *context, Error *error) {
    Worker *worker = context;
    const Employer *employer = &worker->pool->employer;
    Lease lease = {0};
    const bool asked = employer->take(employer->context, worker->desk, worker->arena, &lease, error);
    hold(worker, lease);
    return asked;
}

static bool prepare(void *context, Error *error) {
    Worker *worker = context;
    const Employer *employer = &worker->pool->employer;
    JobInputs inputs;
    return employer->fetch(employer->context, worker->desk, worker->arena, &worker->lease, &inputs, error) &&
           snapshot_restore(worker->arena, inputs, &worker->task, error);
}

static bool compute(void *context, Error *error) {
    Worker *worker = context;
    const Monitor monitor = {.cancelled = &worker->cancelled, .report = note_progress, .context = worker};
    if (!task_run(worker->arena, &worker->task, monitor, &worker->outcome, error))
        return false;
    worker->ending = (Ending){text_string(&worker->outcome.result), worker->outcome.product, NULL};
    return true;
}

static bool finish(void *context, Error *error) {
    Worker *worker = context;
    const Employer *employer = &worker->pool->employer;
    return employer->finish(employer->context, worker->desk, worker->arena, &worker->lease, worker->ending,
                            error);
}

/* Outlasts a full disk or an absent daemon, for as long as the job is wanted. */
static bool persist(Worker *worker, bool (*stage)(void *, Error *), Error *error) {
    const ArenaMark mark = arena_mark(worker->arena);
    for (int tries = 1; !arena_try(worker->arena, stage, worker, error); tries++) {
        if (worker->cancelled || (error->kind != ERROR_RESOURCE && error->kind != ERROR_BUSY))
            return false;
        if (tries == 1)
            log_fault("%s is held up, and will try again: %s", worker->lease.job, error->message);
        arena_rewind(worker->arena, mark);
        rest(worker->pool);
    }
    return true;
}

static void run(Worker *worker) {
    Error cause, error;
    if (persist(worker, prepare, &cause) &&
        priority_run_apart(worker->pool->priority, (Computation){worker->arena, compute, worker}, &cause) &&
        persist(worker, finish, &cause))
        return;
    arena_rewind(worker->arena, (ArenaMark){0}); /* the budget may be spent */
    worker->ending = (Ending){.cause = worker->cancelled ? NULL : &cause};
    if (!persist(worker, finish, &error))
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
            rest(worker->pool);
        else if (*worker->lease.job)
            run(worker);
        hold(worker, (Lease){0});
    }
    return NULL;
}

int pool_desks(int workers) {
    return workers + (workers + CREW_SIZE - 1) / CREW_SIZE;
}

static bool start_reporters(Pool *pool, size_t budget, Error *error) {
    for (int i = 0; i < pool->worker_count; i += CREW_SIZE) {
        Worker *first = &pool->workers[i];
        first->reporter =
            (Chore){"report progress", report_crew, first, .seconds = pool->employer.report_seconds};
        if (!chore_start(&first->reporter, budget, error))
            return false;
    }
    return true;
}

Pool *pool_start(Employer employer, int workers, size_t budget, Priority *priority, Error *error) {
    Pool *pool = calloc(1, sizeof *pool + (size_t)workers * sizeof(Worker));
    if (!pool) {
        error_set(error, ERROR_RESOURCE, "out of memory");
        return NULL;
    }
    *pool = (Pool){employer, priority, .stop = BEACON_INITIALIZER};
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
    beacon_raise(&pool->stop);
    for (Worker *worker = pool->workers; worker < pool->workers + pool->worker_count; worker++) {
        pthread_mutex_lock(&worker->lock);
        worker->cancelled = true;
        pthread_mutex_unlock(&worker->lock);
    }
    for (Worker *worker = pool->workers; worker < pool->workers + pool->worker_count; worker++) {
        pthread_join(worker->thread, NULL);
        arena_destroy(worker->arena);
    }
    for (int i = 0; i < pool->worker_count; i += CREW_SIZE)
        chore_stop(&pool->workers[i].reporter);
    free(pool);
}
