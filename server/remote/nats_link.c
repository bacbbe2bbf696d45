#include "remote/nats_link.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/monitor.h"
#include "runtime/event_count.h"

enum { READER_PATIENCE_MS = 2000 }; /* only a guard: it has just to wake up */

typedef struct {
    double deadline;
    EventCount ended;
    pthread_mutex_t lock; /* for these two */
    int socket;           /* a copy of the latest that the library tried, or -1 */
    bool expired;
} Dialling;

static _Thread_local Dialling *this_threads_dialling;

static bool copy_socket(Dialling *dialling, int socket) {
    pthread_mutex_lock(&dialling->lock);
    if (dialling->socket >= 0)
        close(dialling->socket);
    errno = ETIMEDOUT;
    dialling->socket = dialling->expired ? -1 : fcntl(socket, F_DUPFD_CLOEXEC, 0);
    const bool copied = dialling->socket >= 0;
    pthread_mutex_unlock(&dialling->lock);
    return copied;
}

/* Stands in front of the C library's, for the whole program, since libnats has no call that gives its socket.
 */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the header's names are reserved
int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t size) {
    __typeof__(connect) *const next = dlsym(RTLD_NEXT, "connect");
    return this_threads_dialling && !copy_socket(this_threads_dialling, socket) ? -1
                                                                                : next(socket, address, size);
}

static void *enforce_deadline(void *context) {
    Dialling *dialling = context;
    if (event_count_wait(&dialling->ended, 0, dialling->deadline))
        return NULL;
    pthread_mutex_lock(&dialling->lock);
    dialling->expired = true;
    shutdown(dialling->socket, SHUT_RDWR);
    pthread_mutex_unlock(&dialling->lock);
    return NULL;
}

natsStatus nats_link_open(NatsLink *link, natsOptions *options, int timeout_ms) {
    natsOptions_SetTimeout(options, timeout_ms);
    natsOptions_SetWriteDeadline(options, timeout_ms);
    natsOptions_SetAllowReconnect(options, false);
    natsOptions_SetPingInterval(options, 0); /* a missed ping would close it from another thread */
    Dialling dialling = {clock_seconds() + timeout_ms / 1e3, EVENT_COUNT_INITIALIZER,
                         PTHREAD_MUTEX_INITIALIZER, -1, false};
    pthread_t timer;
    if (pthread_create(&timer, NULL, enforce_deadline, &dialling) != 0)
        return NATS_NO_MEMORY;
    this_threads_dialling = &dialling;
    const natsStatus status = natsConnection_Connect(&link->connection, options);
    this_threads_dialling = NULL;
    event_count_advance(&dialling.ended);
    pthread_join(timer, NULL);

    link->socket = dialling.socket;
    if (!link->connection && link->socket >= 0)
        close(link->socket);
    return dialling.expired ? NATS_TIMEOUT : status;
}

/* At the end of its input the reader closes the connection itself, and so holds no message meanwhile. */
void nats_link_close(NatsLink *link) {
    if (!link->connection)
        return;
    shutdown(link->socket, SHUT_RDWR);
    for (int waited = 0; waited < READER_PATIENCE_MS && !natsConnection_IsClosed(link->connection); waited++)
        nats_Sleep(1);
    natsConnection_Destroy(link->connection);
    close(link->socket);
    *link = (NatsLink){0};
}
