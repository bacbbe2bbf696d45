#include "remote/publisher.h"

#include "runtime/log.h"

static const double AUDIT_SECONDS = 1; /* how soon a lost stream is noticed, at one call to NATS each time */
static const double EXPIRY_SECONDS = 0.25; /* a quarter of the shortest --lease */
/* Ids of jobs that were cancelled, or taken by local workers, stay in the stream until they are pulled. The
 * stream is refilled once they outnumber the queued jobs by this many, so that refilling stays rare. */
enum { TOLERATED_STALE_IDS = 1000 };

static bool connect_afresh(Publisher *publisher, Arena *arena, Error *error) {
    const char *name;
    return job_stream_name(publisher->database, arena, &name, error) &&
           stream_open(&publisher->stream, publisher->url, name, error);
}

/* A worker acknowledges an id only after it has the lease, so the stream, which is counted first, cannot seem
 * short unless it is. */
static bool audit(Publisher *publisher, Arena *arena, bool *in_sync, Error *error) {
    int depth, queued;
    if (clock_seconds() < publisher->next_audit)
        return true;
    publisher->next_audit = clock_seconds() + AUDIT_SECONDS;
    if (!stream_depth(&publisher->stream, &depth, error) ||
        !job_count(publisher->database, arena, JOB_QUEUED, publisher->published, &queued, error))
        return false;
    *in_sync = queued <= depth && depth <= 2 * queued + TOLERATED_STALE_IDS;
    return true;
}

/* Stops early if a job has returned to the queue, so that it need not wait behind all the others. */
static bool publish_new(Publisher *publisher, Arena *arena, Error *error) {
    for (const ArenaMark mark = arena_mark(arena); !publisher->publishing.stopping;
         arena_rewind(arena, mark)) {
        Names jobs;
        if (!job_next_queued(publisher->database, arena, &publisher->published, &jobs, error))
            return false;
        if (!jobs.count)
            break;
        if (!stream_publish(&publisher->stream, jobs, error))
            return false;
        if (queue_metrics(publisher->queue)->returns != publisher->returns)
            break;
    }
    return true;
}

/* Whatever went wrong, the stream is emptied and filled again. That also puts a job that came back at its
 * head. */
static bool synchronise(Publisher *publisher, Arena *arena, Error *error) {
    const unsigned long returns = queue_metrics(publisher->queue)->returns;
    bool in_sync = publisher->stream.jetstream && returns == publisher->returns;
    if ((!publisher->stream.jetstream && !connect_afresh(publisher, arena, error)) ||
        (in_sync && !audit(publisher, arena, &in_sync, error)))
        return false;
    if (!in_sync) {
        if (!stream_reset(&publisher->stream, error))
            return false;
        publisher->published = 0;
        publisher->returns = returns;
        LOG("stream", LOG_TEXT("name", publisher->stream.name));
    }
    return publish_new(publisher, arena, error);
}

static bool publish(void *context, Arena *arena, Error *error) {
    Publisher *publisher = context;
    const bool stopping = publisher->publishing.stopping;
    const bool done = stopping || synchronise(publisher, arena, error);
    if (stopping || !done)
        stream_close(&publisher->stream);
    return done;
}

static bool expire(void *queue, Arena *arena, Error *error) {
    return queue_expire_leases(queue, arena, error);
}

bool publisher_start(Publisher *publisher, size_t budget, Error *error) {
    publisher->publishing = (PeriodicTask){"publish jobs", publish, publisher, .seconds = AUDIT_SECONDS};
    publisher->expiring = (PeriodicTask){"take back a silent worker's job", expire, publisher->queue,
                                         .seconds = EXPIRY_SECONDS};
    if (!streams_start(publisher->ca_file, error) ||
        !periodic_task_start(&publisher->publishing, budget, error))
        return false;
    queue_subscribe(publisher->queue, &publisher->publishing);
    return periodic_task_start(&publisher->expiring, budget, error);
}

void publisher_stop(Publisher *publisher) {
    periodic_task_stop(&publisher->expiring);
    periodic_task_stop(&publisher->publishing);
    streams_stop();
}
