/* Watches every connection: cuts off a client that is too slow, and tells a handler when its client has gone.
 *
 * libmicrohttpd's own time-out starts again with each byte, and sees nothing while a handler runs. */
#pragma once

#include <sys/queue.h>

#include "http/admission.h"
#include "runtime/periodic_task.h"

typedef struct Peer {
    LIST_ENTRY(Peer) link;
    int socket;
    Ticket ticket;
    _Atomic double deadline; /* for the client to send or read; infinite while a handler runs */
    _Atomic double handler_began;
    atomic_bool gone; /* the client has hung up, or the daemon is stopping */
} Peer;

typedef struct {
    double timeout;
    const atomic_bool *stopping;

    pthread_mutex_t lock;
    LIST_HEAD(, Peer) peers;
    atomic_int count;
    PeriodicTask task;
} Watchdog;

/* The first two members must be set. Stop it with periodic_task_stop(). */
bool watchdog_start(Watchdog *watchdog, Error *error);

/* NULL when out of memory. */
Peer *watchdog_add(Watchdog *watchdog, int socket);
/* Call before the socket is closed. */
void watchdog_remove(Watchdog *watchdog, Peer *peer);

/* Sets the deadline by which the client must send something, or read so many bytes. */
void watchdog_arm(const Watchdog *watchdog, Peer *peer, size_t bytes);
/* Moves the deadline on for bytes that have come, at SLOWEST_BYTES_PER_SECOND. */
void watchdog_extend(const Watchdog *watchdog, Peer *peer, size_t bytes);
/* Lifts the deadline while a handler runs. */
void watchdog_disarm(Peer *peer);
