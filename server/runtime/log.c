#include "runtime/log.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/monitor.h"
#include "common/json_write.h"
#include "runtime/event_count.h"

/* The first two bound a line, which is built on the stack. Lines that do not fit in the buffer are dropped.
 */
enum { MAX_FIELDS = 8, MAX_TEXT_BYTES = 512, BUFFER_BYTES = 1 << 20 };
/* Lines gather for this long, so that a burst of requests wakes the writer only once. */
static const struct timespec GATHERING = {.tv_nsec = 10000000};
static const double FLUSH_SECONDS = 1; /* the longest that a stalled reader can delay the exit */

typedef struct {
    char bytes[BUFFER_BYTES];
    size_t size;
} LogBuffer;

static LogBuffer buffers[2]; /* one fills while the other is written */
static struct {
    pthread_mutex_t lock;
    int filling;
    atomic_ulong unwritten, dropped; /* bytes, and lines */
    EventCount begun, written;
} lines = {PTHREAD_MUTEX_INITIALIZER, .begun = EVENT_COUNT_INITIALIZER, .written = EVENT_COUNT_INITIALIZER};

/* Not through stdio: exit() would flush even dprintf()'s stream, and wait for a reader. */
static void write_buffer(const LogBuffer *buffer) {
    for (size_t done = 0; done < buffer->size;) {
        const ssize_t written = write(STDERR_FILENO, buffer->bytes + done, buffer->size - done);
        if (written < 0)
            return;
        done += (size_t)written;
    }
}

static void *write_buffers(void *unused) {
    for (unsigned long seen = 0;; seen++) {
        event_count_wait(&lines.begun, seen, INFINITY);
        nanosleep(&GATHERING, NULL);
        pthread_mutex_lock(&lines.lock);
        LogBuffer *buffer = &buffers[lines.filling];
        buffers[lines.filling ^= 1].size = 0;
        pthread_mutex_unlock(&lines.lock);
        write_buffer(buffer);
        lines.unwritten -= buffer->size;
        event_count_advance(&lines.written);
    }
    return unused;
}

bool log_start(Error *error) {
    pthread_t writer;
    return (pthread_create(&writer, NULL, write_buffers, NULL) == 0 && pthread_detach(writer) == 0) ||
           error_set(error, ERROR_RESOURCE, "cannot start the log's thread");
}

void log_flush(void) {
    const double deadline = clock_seconds() + FLUSH_SECONDS;
    for (unsigned long seen = event_count_read(&lines.written);
         lines.unwritten && clock_seconds() < deadline && event_count_wait(&lines.written, seen, deadline);)
        seen = event_count_read(&lines.written);
}

static void append(const Text *line) {
    pthread_mutex_lock(&lines.lock);
    LogBuffer *buffer = &buffers[lines.filling];
    const bool first = buffer->size == 0;
    if (line->size <= BUFFER_BYTES - buffer->size) {
        memcpy(buffer->bytes + buffer->size, line->bytes, line->size);
        buffer->size += line->size;
        lines.unwritten += line->size;
    } else {
        lines.dropped++;
    }
    pthread_mutex_unlock(&lines.lock);
    if (first)
        event_count_advance(&lines.begun);
}

static void write_time(Text *line) {
    struct timespec now;
    struct tm utc;
    clock_gettime(CLOCK_REALTIME, &now);
    char stamp[64];
    const size_t length = strftime(stamp, sizeof stamp, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    snprintf(stamp + length, sizeof stamp - length, ".%03ldZ", now.tv_nsec / 1000000);
    json_string(line, "time", stamp);
}

void log_event(const char *event, const LogField *fields) {
    char bytes[(MAX_FIELDS + 1) * sizeof "\\u0000" * MAX_TEXT_BYTES], clipped[MAX_TEXT_BYTES];
    Text line = {.bytes = bytes, .capacity = sizeof bytes}; /* never grows, so it needs no arena */
    json_begin_object(&line, NULL);
    write_time(&line);
    json_string(&line, "event", event);
    for (const LogField *field = fields; field->name; field++) {
        assert(field - fields < MAX_FIELDS);
        if (field->text) {
            snprintf(clipped, sizeof clipped, "%s", field->text);
            json_string(&line, field->name, clipped);
        } else if (!isnan(field->number)) {
            json_number(&line, field->name, round(field->number * 1e3) / 1e3);
        }
    }
    json_end_object(&line);
    text_add(&line, "\n");
    append(&line);
}

void log_fault(const char *format, ...) {
    Error fault;
    va_list arguments;
    va_start(arguments, format);
    error_set_list(&fault, ERROR_RESOURCE, format, arguments);
    va_end(arguments);
    LOG("fault", LOG_TEXT("message", fault.message));
}

unsigned long log_dropped(void) {
    return lines.dropped;
}
