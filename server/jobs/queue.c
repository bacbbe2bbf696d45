#include "jobs/queue.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "jobs/board.h"
#include "runtime/beacon.h"
#include "runtime/log.h"

/* Waiters are spread over these by their job's id, so that one ending wakes few of them. */
enum { ENDING_BEACONS = 256 };
static const double GLANCE_SECONDS = 0.25, REPORT_SECONDS = 0.1, IDLE_SECONDS = 5;

struct Queue {
    Database *database;
    Board board;
    atomic_bool closed;
    Beacon arrivals, endings[ENDING_BEACONS];
    Chore *listener; /* may be NULL */
    JobFigures figures;
};

static Beacon *ending_of(Queue *queue, const char *id) {
    unsigned hash = 0;
    while (*id)
        hash = 31 * hash + (unsigned char)*id++;
    return &queue->endings[hash % ENDING_BEACONS];
}

Queue *queue_create(Database *database) {
    Queue *queue = malloc(sizeof *queue);
    if (!queue)
        return NULL;
    *queue = (Queue){database, .board.lock = PTHREAD_MUTEX_INITIALIZER, .arrivals = BEACON_INITIALIZER};
    for (int i = 0; i < ENDING_BEACONS; i++)
        queue->endings[i] = (Beacon)BEACON_INITIALIZER;
    return queue;
}

void queue_close(Queue *queue) {
    queue->closed = true;
    beacon_raise(&queue->arrivals);
    for (int i = 0; i < ENDING_BEACONS; i++)
        beacon_raise(&queue->endings[i]);
}

void queue_free(Queue *queue) {
    for (Posting *posting; queue && (posting = board_unpin_expired(&queue->board, INFINITY));)
        free(posting);
    free(queue);
}

const JobFigures *queue_figures(const Queue *queue) {
    return &queue->figures;
}

void queue_tell(Queue *queue, Chore *listener) {
    queue->listener = listener;
}

void queue_notify(Queue *queue) {
    beacon_raise(&queue->arrivals);
    if (queue->listener)
        chore_wake(queue->listener);
}

/* For a job that has just ended, or gone back to the queue. `seconds` is how long it ran, or NAN. */
static void announce(Queue *queue, Job job, double seconds) {
    const int type = task_type_index(job.type);
    if (job_has_ended(&job) && type >= 0) {
        queue->figures.ended[type][job.state]++;
        if (!isnan(seconds))
            histogram_add(&queue->figures.run_time[type], seconds);
    }
    if (job_has_ended(&job)) {
        beacon_raise(ending_of(queue, job.id));
        if (job.batch)
            beacon_raise(ending_of(queue, job.batch));
    } else {
        queue->figures.returns++;
        queue_notify(queue);
    }
    LOG("job", LOG_TEXT("id", job.id), LOG_TEXT("type", job.type),
        LOG_TEXT("state", JOB_STATE_NAMES[job.state]), LOG_NUMBER("ms", 1e3 * seconds),
        LOG_TEXT("error", job.error));
}

bool queue_recover(Queue *queue, Arena *arena, Error *error) {
    Jobs interrupted;
    if (!job_retry(queue->database, arena, NULL, &interrupted, error))
        return false;
    for (int i = 0; i < interrupted.count; i++)
        announce(queue, job_at(interrupted, i), NAN);
    return true;
}

/* Ends a job's lease, and gives how long it was held, or NAN. Its worker learns of it at its next report. */
static double revoke_lease(Queue *queue, const char *job, const char *token) {
    Posting *posting = board_unpin(&queue->board, job, token);
    const double seconds = posting ? clock_seconds() - posting->granted : NAN;
    free(posting);
    return seconds;
}

bool queue_cancel(Queue *queue, Arena *arena, Cancelling *cancel, const char *id, Error *error) {
    Jobs cancelled;
    if (!cancel(queue->database, arena, id, &cancelled, error))
        return false;
    for (int i = 0; i < cancelled.count; i++)
        announce(queue, job_at(cancelled, i), revoke_lease(queue, job_at(cancelled, i).id, NULL));
    return true;
}

static bool is_over(const Queue *queue, Wait wait) {
    return queue->closed || *wait.abandoned || clock_seconds() >= wait.deadline;
}

/* Sleeps until the beacon has been raised since `seen`, or the wait is over. False if it was over already. */
static bool doze(const Queue *queue, Beacon *ending, unsigned long seen, Wait wait) {
    if (is_over(queue, wait))
        return false;
    while (!beacon_wait(ending, seen, lesser(wait.deadline, clock_seconds() + GLANCE_SECONDS)) &&
           !is_over(queue, wait))
        continue;
    return true;
}

bool queue_await(Queue *queue, Arena *arena, const char *id, Wait wait, Job *job, Error *error) {
    Beacon *ending = ending_of(queue, id);
    for (const ArenaMark mark = arena_mark(arena);; arena_rewind(arena, mark)) {
        const unsigned long seen = beacon_count(ending);
        if (!job_find(queue->database, arena, id, job, error))
            return false;
        if (job_has_ended(job) || !doze(queue, ending, seen, wait))
            return true;
    }
}

bool queue_await_batch(Queue *queue, Arena *arena, const char *id, Wait wait, Batch *batch, Error *error) {
    Beacon *ending = ending_of(queue, id);
    for (const ArenaMark mark = arena_mark(arena);; arena_rewind(arena, mark)) {
        const unsigned long seen = beacon_count(ending);
        if (!batch_find(queue->database, arena, id, batch, error))
            return false;
        if (!batch_unfinished(batch) || !doze(queue, ending, seen, wait))
            return true;
    }
}

JobProgress queue_progress(Queue *queue, const Job *job) {
    return job->state == JOB_RUNNING
               ? board_progress(&queue->board, job->id)
               : (JobProgress){.fraction = job->state == JOB_SUCCEEDED, .objective = NAN};
}

bool queue_grant(Queue *queue, Arena *arena, const char *id, double patience, Lease *lease, Error *error) {
    const char *token = new_id(arena, "lease");
    Posting *posting = malloc(sizeof *posting); /* first, since nothing may fail once the job is running */
    if (!posting)
        return error_set(error, ERROR_RESOURCE, "out of memory");
    Jobs started = {0};
    const bool asked = queue->closed || job_claim(queue->database, arena, id, &started, error);
    if (!asked || !started.count) {
        free(posting);
        return asked;
    }
    snprintf(lease->job, sizeof lease->job, "%s", job_at(started, 0).id);
    snprintf(lease->token, sizeof lease->token, "%s", token);
    const double now = clock_seconds();
    *posting = (Posting){.lease = *lease, JOB_STARTING, .granted = now, .heard = now, .patience = patience};
    board_pin(&queue->board, posting);
    return true;
}

bool queue_expire_leases(Queue *queue, Arena *arena, Error *error) {
    const bool closed = queue->closed; /* which is no fault of the job's, so that start does not count */
    for (Posting *posting;
         (posting = board_unpin_expired(&queue->board, closed ? DBL_MAX : clock_seconds()));) {
        Jobs changed;
        if (!(closed ? job_release : job_retry)(queue->database, arena, posting->lease.job, &changed,
                                                error)) {
            board_pin(&queue->board, posting);
            return false;
        }
        if (changed.count)
            announce(queue, job_at(changed, 0), clock_seconds() - posting->granted);
        free(posting);
    }
    return true;
}

static bool take(void *context, int desk, Arena *arena, Lease *lease, Error *error) {
    (void)desk;
    Queue *queue = context;
    const unsigned long seen = beacon_count(&queue->arrivals);
    if (!queue_grant(queue, arena, NULL, INFINITY, lease, error))
        return false;
    if (!*lease->job && !queue->closed)
        beacon_wait(&queue->arrivals, seen, clock_seconds() + IDLE_SECONDS);
    return true;
}

static bool fetch(void *context, int desk, Arena *arena, const Lease *lease, JobInputs *inputs,
                  Error *error) {
    (void)desk;
    return job_inputs(((Queue *)context)->database, arena, lease->job, inputs, error);
}

static bool report(void *context, int desk, Arena *arena, const Lease *lease, JobProgress progress) {
    (void)desk;
    (void)arena;
    return board_renew(&((Queue *)context)->board, lease, &progress);
}

static bool finish(void *context, int desk, Arena *arena, const Lease *lease, Ending ending, Error *error) {
    (void)desk;
    Queue *queue = context;
    if (!board_renew(&queue->board, lease, NULL))
        return true;
    Database *database = queue->database;
    Jobs changed;
    if (!(ending.result
              ? job_succeed(database, arena, lease->job, ending.result, &ending.product, &changed, error)
          : ending.cause ? job_fail(database, arena, lease->job, ending.cause, &changed, error)
                         : job_release(database, arena, lease->job, &changed, error)))
        return false;
    const double seconds = revoke_lease(queue, lease->job, lease->token);
    if (changed.count)
        announce(queue, job_at(changed, 0), seconds);
    return true;
}

Employer queue_employer(Queue *queue) {
    return (Employer){queue, REPORT_SECONDS, take, fetch, report, finish};
}
