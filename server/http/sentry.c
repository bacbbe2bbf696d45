#include "http/sentry.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/monitor.h"
#include "bounds.h"

/* Also the time for which a client may close its half of the connection, and still be answered. */
static const double ROUND_SECONDS = 0.1;

static bool has_hung_up(const Caller *caller) {
    return poll(&(struct pollfd){caller->socket, POLLRDHUP, 0}, 1, 0) > 0;
}

static bool make_round(void *context, Arena *arena, Error *error) {
    (void)arena;
    (void)error;
    Sentry *sentry = context;
    const double now = clock_seconds();
    pthread_mutex_lock(&sentry->lock);
    for (Caller *caller = sentry->callers; caller; caller = caller->next) {
        const double deadline = caller->deadline;
        if (now > deadline)
            shutdown(caller->socket, SHUT_RDWR);
        if (*sentry->stopping ||
            (isinf(deadline) && now > caller->turn_began + ROUND_SECONDS && has_hung_up(caller)))
            caller->gone = true;
    }
    pthread_mutex_unlock(&sentry->lock);
    return true;
}

bool sentry_start(Sentry *sentry, Error *error) {
    pthread_mutex_init(&sentry->lock, NULL);
    sentry->rounds = (Chore){"watch the connections", make_round, sentry, .seconds = ROUND_SECONDS};
    return chore_start(&sentry->rounds, 0, error);
}

Caller *sentry_admit(Sentry *sentry, int socket) {
    Caller *caller = malloc(sizeof *caller);
    if (!caller)
        return NULL;
    *caller = (Caller){.socket = socket, .surplus = ++sentry->count > sentry->most_callers};
    sentry_expect(sentry, caller, 0);
    pthread_mutex_lock(&sentry->lock);
    caller->next = sentry->callers;
    sentry->callers = caller;
    pthread_mutex_unlock(&sentry->lock);
    return caller;
}

void sentry_dismiss(Sentry *sentry, Caller *caller) {
    if (!caller)
        return;
    pthread_mutex_lock(&sentry->lock);
    Caller **link = &sentry->callers;
    while (*link != caller)
        link = &(*link)->next;
    *link = caller->next;
    pthread_mutex_unlock(&sentry->lock);
    sentry->count--;
    free(caller);
}

static double time_for(size_t bytes) {
    return (double)bytes / SLOWEST_BYTES_PER_SECOND;
}

void sentry_expect(const Sentry *sentry, Caller *caller, size_t bytes) {
    caller->deadline = clock_seconds() + sentry->patience + time_for(bytes);
}

void sentry_hear(const Sentry *sentry, Caller *caller, size_t bytes) {
    caller->deadline = fmin(caller->deadline + time_for(bytes), clock_seconds() + sentry->patience);
}

void sentry_attend(Caller *caller) {
    caller->turn_began = clock_seconds();
    caller->deadline = INFINITY;
}
