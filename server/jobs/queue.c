#include "jobs/queue.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "jobs/lease_table.h"
#include "runtime/event_count.h"
#include "runtime/log.h"

/* Waiters are spread over these by their job's id, so that one ending wakes few of them. */
enum { END_EVENTS = 256 };
static const double POLL_SECONDS = 0.25;  /* how soon a wait notices that its client has gone */
static const double REPORT_SECONDS = 0.1; /* how soon a local worker notices a cancellation */
static const double IDLE_SECONDS = 5;     /* only a safety net, since each new job wakes the workers */

struct Queue {
    Database *database;
    LeaseTable leases;
    atomic_bool closed;
    EventCount arrivals, job_ends[END_EVENTS];
    PeriodicTask *listener; /* may be NULL */
    JobMetrics metrics;
};

static EventCount *end_event_of(Queue *queue, const char *id) {
    unsigned hash = 0;
    while (*id)
        hash = 31 * hash + (unsigned char)*id++;
    return &queue->job_ends[hash % END_EVENTS];
}

Queue *queue_create(Database *database) {
    Queue *queue = malloc(sizeof *queue);
    if (!queue)
        return NULL;
    *queue = (Queue){database, .leases.lock = PTHREAD_MUTEX_INITIALIZER, .arrivals = EVENT_COUNT_INITIALIZER};
    for (int i = 0; i < END_EVENTS; i++)
        queue->job_ends[i] = (EventCount)EVENT_COUNT_INITIALIZER;
    return queue;
}

void queue_close(Queue *queue) {
    queue->closed = true;
    event_count_advance(&queue->arrivals);
    for (int i = 0; i < END_EVENTS; i++)
        event_count_advance(&queue->job_ends[i]);
}

void queue_free(Queue *queue) {
    for (LeaseEntry *entry; queue && (entry = lease_table_remove_expired(&queue->leases, INFINITY));)
        free(entry);
    free(queue);
}

const JobMetrics *queue_metrics(const Queue *queue) {
    return &queue->metrics;
}

void queue_subscribe(Queue *queue, PeriodicTask *listener) {
    queue->listener = listener;
}

void queue_notify(Queue *queue) {
    event_count_advance(&queue->arrivals);
    if (queue->listener)
        periodic_task_wake(queue->listener);
}

/* For a job that has just ended, or gone back to the queue. `seconds` is how long it ran, or NAN. */
static void record_transition(Queue *queue, Job job, double seconds) {
    const int type = task_type_index(job.type);
    if (job_has_ended(&job) && type >= 0) {
        queue->metrics.ended[type][job.state]++;
        if (!isnan(seconds))
            histogram_add(&queue->metrics.run_time[type], seconds);
    }
    if (job_has_ended(&job)) {
        event_count_advance(end_event_of(queue, job.id));
        if (job.batch)
            event_count_advance(end_event_of(queue, job.batch));
    } else {
        queue->metrics.returns++;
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
        record_transition(queue, job_at(interrupted, i), NAN);
    return true;
}

/* Ends a job's lease, and gives how long it was held, or NAN. Its worker learns of it at its next report. */
static double revoke_lease(Queue *queue, const char *job, const char *token) {
    LeaseEntry *entry = lease_table_remove(&queue->leases, job, token);
    const double seconds = entry ? clock_seconds() - entry->granted : NAN;
    free(entry);
    return seconds;
}

bool queue_cancel(Queue *queue, Arena *arena, CancelJobs *cancel, const char *id, Error *error) {
    Jobs cancelled;
    do { /* a full disk takes a batch in portions */
        if (!cancel(queue->database, arena, id, &cancelled, error))
            return false;
        for (int i = 0; i < cancelled.count; i++)
            record_transition(queue, job_at(cancelled, i),
                              revoke_lease(queue, job_at(cancelled, i).id, NULL));
    } while (cancelled.count);
    return true;
}

static bool is_over(const Queue *queue, Wait wait) {
    return queue->closed || *wait.abandoned || clock_seconds() >= wait.deadline;
}

/* Sleeps until the count has moved on from `seen`, or the wait is over. False if it was over already. */
static bool sleep_until_change(const Queue *queue, EventCount *ended, unsigned long seen, Wait wait) {
    if (is_over(queue, wait))
        return false;
    while (!event_count_wait(ended, seen, lesser(wait.deadline, clock_seconds() + POLL_SECONDS)) &&
           !is_over(queue, wait))
        continue;
    return true;
}

bool queue_await(Queue *queue, Arena *arena, const char *id, Wait wait, Job *job, Error *error) {
    EventCount *ended = end_event_of(queue, id);
    for (const ArenaMark mark = arena_mark(arena);; arena_rewind(arena, mark)) {
        const unsigned long seen = event_count_read(ended);
        if (!job_find(queue->database, arena, id, job, error))
            return false;
        if (job_has_ended(job) || !sleep_until_change(queue, ended, seen, wait))
            return true;
    }
}

bool queue_await_batch(Queue *queue, Arena *arena, const char *id, Wait wait, Batch *batch, Error *error) {
    EventCount *ended = end_event_of(queue, id);
    for (const ArenaMark mark = arena_mark(arena);; arena_rewind(arena, mark)) {
        const unsigned long seen = event_count_read(ended);
        if (!batch_find(queue->database, arena, id, batch, error))
            return false;
        if (!batch_unfinished(batch) || !sleep_until_change(queue, ended, seen, wait))
            return true;
    }
}

JobProgress queue_progress(Queue *queue, const Job *job) {
    return job->state == JOB_RUNNING
               ? lease_table_progress(&queue->leases, job->id)
               : (JobProgress){.fraction = job->state == JOB_SUCCEEDED, .objective = NAN};
}

bool queue_grant(Queue *queue, Arena *arena, const char *id, double timeout, Lease *lease, Error *error) {
    const char *token = new_id(arena, "lease");
    LeaseEntry *entry = malloc(sizeof *entry); /* first, since nothing may fail once the job is running */
    if (!entry)
        return error_set(error, ERROR_RESOURCE, "out of memory");
    Jobs started = {0};
    const bool asked = queue->closed || job_claim(queue->database, arena, id, &started, error);
    if (!asked || !started.count) {
        free(entry);
        return asked;
    }
    snprintf(lease->job, sizeof lease->job, "%s", job_at(started, 0).id);
    snprintf(lease->token, sizeof lease->token, "%s", token);
    const double now = clock_seconds();
    *entry = (LeaseEntry){.lease = *lease, JOB_STARTING, .granted = now, .renewed = now, .timeout = timeout};
    lease_table_add(&queue->leases, entry);
    return true;
}

bool queue_expire_leases(Queue *queue, Arena *arena, Error *error) {
    const bool closed = queue->closed; /* a clean stop does not count towards MAX_JOB_STARTS */
    for (LeaseEntry *entry;
         (entry = lease_table_remove_expired(&queue->leases, closed ? DBL_MAX : clock_seconds()));) {
        Jobs changed;
        if (!(closed ? job_release : job_retry)(queue->database, arena, entry->lease.job, &changed, error)) {
            lease_table_add(&queue->leases, entry);
            return false;
        }
        if (changed.count)
            record_transition(queue, job_at(changed, 0), clock_seconds() - entry->granted);
        free(entry);
    }
    return true;
}

static bool take(void *context, int slot, Arena *arena, Lease *lease, Error *error) {
    (void)slot;
    Queue *queue = context;
    const unsigned long seen = event_count_read(&queue->arrivals);
    if (!queue_grant(queue, arena, NULL, INFINITY, lease, error))
        return false;
    if (!*lease->job && !queue->closed)
        event_count_wait(&queue->arrivals, seen, clock_seconds() + IDLE_SECONDS);
    return true;
}

static bool fetch(void *context, int slot, Arena *arena, const Lease *lease, JobInputs *inputs,
                  Error *error) {
    (void)slot;
    return job_inputs(((Queue *)context)->database, arena, lease->job, inputs, error);
}

static bool report(void *context, int slot, Arena *arena, const Lease *lease, JobProgress progress) {
    (void)slot;
    (void)arena;
    return lease_table_renew(&((Queue *)context)->leases, lease, &progress);
}

static bool finish(void *context, int slot, Arena *arena, const Lease *lease, JobCompletion completion,
                   Error *error) {
    (void)slot;
    Queue *queue = context;
    if (!lease_table_renew(&queue->leases, lease, NULL))
        return true;
    Database *database = queue->database;
    Jobs changed;
    if (!(completion.result ? job_succeed(database, arena, lease->job, completion.result, &completion.product,
                                          &changed, error)
          : completion.cause ? job_fail(database, arena, lease->job, completion.cause, &changed, error)
                             : job_release(database, arena, lease->job, &changed, error)))
        return false;
    const double seconds = revoke_lease(queue, lease->job, lease->token);
    if (changed.count)
        record_transition(queue, job_at(changed, 0), seconds);
    return true;
}

JobSource queue_job_source(Queue *queue) {
    return (JobSource){queue, REPORT_SECONDS, take, fetch, report, finish};
}
