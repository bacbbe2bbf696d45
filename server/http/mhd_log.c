#include "http/mhd_log.h"

#include <pthread.h>
#include <string.h>

#include "base/monitor.h"
#include "runtime/log.h"

/* Enough to show what is wrong, and too few to fill a disk. */
enum { LINES_PER_PERIOD = 10, PERIOD_SECONDS = 60 };

static struct {
    pthread_mutex_t lock;
    double period_end;
    long messages; /* in this period */
} rate_limit = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Whether a message may be logged, and how many were left out just before it. */
static bool may_log(long *skipped) {
    const double now = clock_seconds();
    pthread_mutex_lock(&rate_limit.lock);
    if (now >= rate_limit.period_end) {
        *skipped = rate_limit.messages - LINES_PER_PERIOD;
        rate_limit.period_end = now + PERIOD_SECONDS;
        rate_limit.messages = 0;
    }
    const bool allowed = rate_limit.messages++ < LINES_PER_PERIOD;
    pthread_mutex_unlock(&rate_limit.lock);
    return allowed;
}

void mhd_log(void *context, const char *format, va_list arguments) {
    (void)context;
    long skipped = 0;
    if (!may_log(&skipped))
        return;
    Error note;
    error_set_list(&note, ERROR_NONE, format, arguments);
    note.message[strcspn(note.message, "\n")] = '\0';
    LOG("libmicrohttpd", LOG_TEXT("message", note.message),
        LOG_NUMBER("skipped", skipped > 0 ? (double)skipped : NAN));
}
