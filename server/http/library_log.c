#include "http/library_log.h"

#include <pthread.h>
#include <string.h>

#include "base/monitor.h"
#include "runtime/log.h"

enum { LINES_PER_PERIOD = 10, PERIOD_SECONDS = 60 };

static struct {
    pthread_mutex_t lock;
    double period_end;
    long notes; /* in this period */
} ration = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Whether a note may be logged, and how many were left out just before it. */
static bool take_turn(long *skipped) {
    const double now = clock_seconds();
    pthread_mutex_lock(&ration.lock);
    if (now >= ration.period_end) {
        *skipped = ration.notes - LINES_PER_PERIOD;
        ration.period_end = now + PERIOD_SECONDS;
        ration.notes = 0;
    }
    const bool allowed = ration.notes++ < LINES_PER_PERIOD;
    pthread_mutex_unlock(&ration.lock);
    return allowed;
}

void library_log(void *context, const char *format, va_list arguments) {
    (void)context;
    long skipped = 0;
    if (!take_turn(&skipped))
        return;
    Error note;
    error_set_list(&note, ERROR_NONE, format, arguments);
    note.message[strcspn(note.message, "\n")] = '\0';
    LOG("libmicrohttpd", LOG_TEXT("message", note.message),
        LOG_NUMBER("skipped", skipped > 0 ? (double)skipped : NAN));
}
