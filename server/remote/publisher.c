#include "remote/publisher.h"

#include "runtime/log.h"

static const double AUDIT_SECONDS = 1, EXPIRY_SECONDS = 0.25;
/* Ids of jobs that were cancelled, or taken by local workers, stay in the stream until they are pulled. */
enum { TOLERATED_STALE_IDS = 1000 };

static bool connect_afresh(Publisher *publisher, Arena *arena, Error *error) {
    const char *name;
    return job_stream_name(publisher->database, arena, &name, error) &&
           stream_open(&publisher->stream, publisher->url, name, error);
}

/* A worker acknowledges an id only after it has the lease, so the stream, which is counted first, cannot seem
 * short unless it is. */
static bool audit(Publisher *publisher, Arena *arena, bool *sound, Error *error) {
    int depth, queued;
    if (clock_seconds() < publisher->next_audit)
        return true;
    publisher->next_audit = clock_seconds() + AUDIT_SECONDS;
    if (!stream_depth(&publisher->stream, &depth, error) ||
        !job_count(publisher->database, arena, JOB_QUEUED, publisher->published, &queued, error))
        return false;
    *sound = queued <= depth && depth <= 2 * queued + TOLERATED_STALE_IDS;
    return true;
}

/* Gives way to a job that comes back, which should not wait for the tail of a deep queue. */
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
        if (queue_figures(publisher->queue)->returns != publisher->returns)
            break;
    }
    return true;
}

/* Every mishap has one cure: to fill the stream again. That also puts a job that came back at its head. */
static bool synchronise(Publisher *publisher, Arena *arena, Error *error) {
    const unsigned long returns = queue_figures(publisher->queue)->returns;
    bool sound = publisher->stream.jetstream && returns == publisher->returns;
    if ((!publisher->stream.jetstream && !connect_afresh(publisher, arena, error)) ||
        (sound && !audit(publisher, arena, &sound, error)))
        return false;
    if (!sound) {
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
    publisher->publishing = (Chore){"publish jobs", publish, publisher, .seconds = AUDIT_SECONDS};
    publisher->expiring =
        (Chore){"take back a silent worker's job", expire, publisher->queue, .seconds = EXPIRY_SECONDS};
    if (!streams_start(error) || !chore_start(&publisher->publishing, budget, error))
        return false;
    queue_tell(publisher->queue, &publisher->publishing);
    return chore_start(&publisher->expiring, budget, error);
}

void publisher_stop(Publisher *publisher) {
    chore_stop(&publisher->expiring);
    chore_stop(&publisher->publishing);
    streams_stop();
}
