#include "http/event_routes.h"

#include <math.h>
#include <string.h>

#include "http/job_routes.h"

static const double SAMPLE_SECONDS = 0.1;  /* as often as local workers report */
static const double HEARTBEAT_SECONDS = 5; /* so that no proxy takes the stream for idle */
enum { CHUNK_BYTES = 16 << 10 }; /* libmicrohttpd's buffer; only an event with a result needs several */

/* Of the event in which the job has ended. EventSource reconnects whenever a stream closes, naming the last
 * id that it saw, and only a reply that is no stream stops it. */
#define LAST_EVENT_ID "ended"

typedef struct {
    Exchange *exchange;
    ArenaMark mark; /* each event's memory is given back before the next */
    Text event;
    size_t sent;
    bool begun, finished;
    JobState state; /* as last sent */
    JobProgress progress;
} EventStream;

static bool has_changed(const EventStream *stream, const Job *job, JobProgress progress) {
    return !stream->begun || job->state != stream->state ||
           strcmp(progress.phase, stream->progress.phase) != 0 ||
           progress.iteration != stream->progress.iteration ||
           islessgreater(progress.fraction, stream->progress.fraction);
}

static void write_event(EventStream *stream, const Job *job, JobProgress progress) {
    Text data = {.arena = stream->event.arena};
    write_job(&data, job, progress);
    text_add(&stream->event, job_has_ended(job) ? "id: " LAST_EVENT_ID "\ndata: " : "data: ");
    text_append(&stream->event, data.bytes, data.size);
    text_add(&stream->event, "\n\n");
    stream->begun = true;
    stream->state = job->state;
    stream->progress = progress;
}

/* Blocks, which costs nothing but the connection's own thread. */
static bool next_event(void *context, Error *error) {
    EventStream *stream = context;
    const Exchange *exchange = stream->exchange;
    Service *service = exchange->service;
    stream->event = (Text){.arena = exchange->arena};
    stream->sent = 0;
    /* libmicrohttpd 1.0 takes a longer silence for the client's. */
    const double silence = fmin(HEARTBEAT_SECONDS, service->options.client_timeout / 2);
    for (const double heartbeat = clock_seconds() + silence; clock_seconds() < heartbeat;) {
        arena_rewind(exchange->arena, stream->mark);
        Job job;
        const Wait wait = {stream->begun ? clock_seconds() + SAMPLE_SECONDS : 0, &exchange->peer->gone};
        if (!queue_await(service->queue, exchange->arena, exchange->id, wait, &job, error))
            return false;
        const JobProgress progress = queue_progress(service->queue, &job);
        stream->finished = job_has_ended(&job) || service->stopping || exchange->peer->gone;
        if (stream->finished || has_changed(stream, &job, progress)) {
            write_event(stream, &job, progress);
            return true;
        }
    }
    text_add(&stream->event, ":\n\n");
    return true;
}

static ssize_t read_stream(void *context, uint64_t position, char *buffer, size_t room) {
    (void)position;
    EventStream *stream = context;
    const Exchange *exchange = stream->exchange;
    if (stream->sent == stream->event.size) {
        watchdog_disarm(exchange->peer);
        const bool more = !stream->finished && arena_try(exchange->arena, next_event, stream, &(Error){0});
        exchange_await_client(exchange, stream->event.size);
        if (!more)
            return MHD_CONTENT_READER_END_OF_STREAM;
    }
    const size_t left = stream->event.size - stream->sent, size = left < room ? left : room;
    memcpy(buffer, stream->event.bytes + stream->sent, size);
    stream->sent += size;
    return (ssize_t)size;
}

bool stream_events(Exchange *exchange, Error *error) {
    EventStream *stream = NEW(exchange->arena, EventStream, 1);
    *stream = (EventStream){exchange, .mark = arena_mark(exchange->arena)};
    if (!next_event(stream, error)) /* now, while an unknown job can still be a 404 */
        return false;
    const char *seen = exchange_header(exchange, "Last-Event-ID");
    if (job_has_ended(&(Job){.state = stream->state}) && seen && strcmp(seen, LAST_EVENT_ID) == 0) {
        exchange->status = MHD_HTTP_NO_CONTENT;
        return true;
    }
    exchange->content_type = "text/event-stream";
    exchange->stream =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, CHUNK_BYTES, read_stream, stream, NULL);
    if (!exchange->stream)
        return error_set(error, ERROR_RESOURCE, "out of memory");
    MHD_add_response_header(exchange->stream, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    return true;
}
