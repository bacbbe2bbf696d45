/* Watches every connection: cuts off a client that is too slow, and tells a handler when its own has gone.
 *
 * libmicrohttpd's own time-out starts again with each byte, and sees nothing while a handler runs. */
#pragma once

#include "runtime/chore.h"

typedef struct Caller {
    struct Caller *next;
    int socket;
    bool surplus;            /* it came when the most connections were open */
    _Atomic double deadline; /* for the client's turn; infinite during ours */
    _Atomic double turn_began;
    atomic_bool gone; /* or the daemon is stopping */
} Caller;

typedef struct {
    double patience;
    int most_callers;
    const atomic_bool *stopping;

    pthread_mutex_t lock;
    Caller *callers;
    atomic_int count;
    Chore rounds;
} Sentry;

/* The first three members must be set. Stop it with chore_stop(). */
bool sentry_start(Sentry *sentry, Error *error);

/* NULL when out of memory. */
Caller *sentry_admit(Sentry *sentry, int socket);
/* Before its socket is closed. The caller may be NULL. */
void sentry_dismiss(Sentry *sentry, Caller *caller);

/* It is the client's turn: to send, or to take so many bytes. */
void sentry_expect(const Sentry *sentry, Caller *caller, size_t bytes);
/* Bytes have come, which earn it more time. */
void sentry_hear(const Sentry *sentry, Caller *caller, size_t bytes);
/* It is our turn. */
void sentry_attend(Caller *caller);
