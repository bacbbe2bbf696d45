/* Which connections may stay when there are too many.
 *
 * A connection is anonymous until a request on it bears a token. From then on it counts towards
 * --max-connections, and is never evicted. Anonymous ones have the room that is left, and some more. When
 * that is full, a new connection evicts the oldest from the address that has the most. So a flood crowds out
 * only itself, and whoever shares its address still has a moment in which to show a token. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/queue.h>
#include <sys/socket.h>

enum {
    SPARE_CONNECTIONS = 256,  /* beyond --max-connections, for anonymous ones */
    CLOSING_CONNECTIONS = 64, /* that have been evicted, and whose threads have yet to end */
    SOURCE_BUCKETS = 1024,    /* addresses are counted by their hashes */
};

typedef enum { TICKET_ANONYMOUS, TICKET_AUTHENTICATED, TICKET_EVICTED, TICKET_STATE_COUNT } TicketState;

/* A connection's place. */
typedef struct Ticket {
    TAILQ_ENTRY(Ticket) link; /* while it is anonymous */
    _Atomic TicketState state;
    int socket;
    unsigned source; /* a bucket */
    double arrival;
} Ticket;

typedef struct {
    int max_authenticated;
    pthread_mutex_t lock;
    TAILQ_HEAD(, Ticket) anonymous; /* oldest first */
    int by_state[TICKET_STATE_COUNT], anonymous_by_source[SOURCE_BUCKETS];
    atomic_ulong evictions;
} Admission;

void admission_init(Admission *admission, int max_authenticated);

/* Makes room for a new connection. That can take a moment, during which further ones wait in the backlog. */
void admission_enter(Admission *admission, Ticket *ticket, int socket, const struct sockaddr *address);
/* For a request that bears a token. False if there is no room, or the connection has just been evicted. */
bool admission_authenticate(Admission *admission, Ticket *ticket);
/* Call before the socket is closed. */
void admission_leave(Admission *admission, Ticket *ticket);
