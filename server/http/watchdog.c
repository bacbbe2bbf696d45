#include "http/watchdog.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/monitor.h"
#include "bounds.h"

/* Bounds how long a plan runs on for a client that has gone; each check costs a poll() per running handler. A
 * client that closes its sending half is still answered if the handler takes less than this. */
static const double CHECK_SECONDS = 0.1;

static bool has_hung_up(const Peer *peer) {
    return poll(&(struct pollfd){peer->socket, POLLRDHUP, 0}, 1, 0) > 0;
}

static bool check_peers(void *context, Arena *arena, Error *error) {
    (void)arena;
    (void)error;
    Watchdog *watchdog = context;
    const double now = clock_seconds();
    pthread_mutex_lock(&watchdog->lock);
    for (Peer *peer = LIST_FIRST(&watchdog->peers); peer; peer = LIST_NEXT(peer, link)) {
        const double deadline = peer->deadline;
        if (now > deadline)
            shutdown(peer->socket, SHUT_RDWR);
        if (*watchdog->stopping ||
            (isinf(deadline) && now > peer->handler_began + CHECK_SECONDS && has_hung_up(peer)))
            peer->gone = true;
    }
    pthread_mutex_unlock(&watchdog->lock);
    return true;
}

bool watchdog_start(Watchdog *watchdog, Error *error) {
    pthread_mutex_init(&watchdog->lock, NULL);
    watchdog->task = (PeriodicTask){"watch the connections", check_peers, watchdog, .seconds = CHECK_SECONDS};
    return periodic_task_start(&watchdog->task, 0, error);
}

Peer *watchdog_add(Watchdog *watchdog, int socket) {
    Peer *peer = malloc(sizeof *peer);
    if (!peer)
        return NULL;
    *peer = (Peer){.socket = socket};
    watchdog->count++;
    watchdog_arm(watchdog, peer, 0);
    pthread_mutex_lock(&watchdog->lock);
    LIST_INSERT_HEAD(&watchdog->peers, peer, link);
    pthread_mutex_unlock(&watchdog->lock);
    return peer;
}

void watchdog_remove(Watchdog *watchdog, Peer *peer) {
    pthread_mutex_lock(&watchdog->lock);
    LIST_REMOVE(peer, link);
    pthread_mutex_unlock(&watchdog->lock);
    watchdog->count--;
    free(peer);
}

static double time_for(size_t bytes) {
    return (double)bytes / SLOWEST_BYTES_PER_SECOND;
}

void watchdog_arm(const Watchdog *watchdog, Peer *peer, size_t bytes) {
    peer->deadline = clock_seconds() + watchdog->timeout + time_for(bytes);
}

void watchdog_extend(const Watchdog *watchdog, Peer *peer, size_t bytes) {
    peer->deadline = fmin(peer->deadline + time_for(bytes), clock_seconds() + watchdog->timeout);
}

void watchdog_disarm(Peer *peer) {
    peer->handler_began = clock_seconds();
    peer->deadline = INFINITY;
}
