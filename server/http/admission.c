#include "http/admission.h"

#include <netinet/in.h>
#include <time.h>

#include "base/monitor.h"

/* No connection is evicted sooner. It is enough for a TLS handshake and a request on a busy machine, and lets
 * a full backlog through in a few seconds. */
static const double GRACE_SECONDS = 0.25;

/* One IPv6 host has a whole /64. All callers on the Unix socket are one source. */
static unsigned source_of(const struct sockaddr *address) {
    const unsigned char *bytes = NULL;
    size_t size = 0;
    if (address->sa_family == AF_INET) {
        bytes = (const unsigned char *)&((const struct sockaddr_in *)address)->sin_addr;
        size = sizeof(struct in_addr);
    } else if (address->sa_family == AF_INET6) {
        const struct in6_addr *v6 = &((const struct sockaddr_in6 *)address)->sin6_addr;
        bytes = v6->s6_addr;
        size = IN6_IS_ADDR_V4MAPPED(v6) ? sizeof *v6 : sizeof *v6 / 2;
    }
    unsigned hash = 0;
    for (size_t i = 0; i < size; i++)
        hash = 31 * hash + bytes[i];
    return hash % SOURCE_BUCKETS;
}

void admission_init(Admission *admission, int max_authenticated) {
    *admission = (Admission){max_authenticated, .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&admission->anonymous);
}

/* These five are called under the lock. */

static void file_as(Admission *admission, Ticket *ticket, TicketState state) {
    ticket->state = state;
    admission->by_state[state]++;
    if (state == TICKET_ANONYMOUS) {
        TAILQ_INSERT_TAIL(&admission->anonymous, ticket, link);
        admission->anonymous_by_source[ticket->source]++;
    }
}

static void unfile(Admission *admission, Ticket *ticket) {
    admission->by_state[ticket->state]--;
    if (ticket->state == TICKET_ANONYMOUS) {
        TAILQ_REMOVE(&admission->anonymous, ticket, link);
        admission->anonymous_by_source[ticket->source]--;
    }
}

static bool is_full(const Admission *admission) {
    return admission->by_state[TICKET_ANONYMOUS] + admission->by_state[TICKET_AUTHENTICATED] >=
           admission->max_authenticated + SPARE_CONNECTIONS;
}

static Ticket *oldest_of_largest_source(const Admission *admission) {
    const int *counts = admission->anonymous_by_source;
    Ticket *chosen = TAILQ_FIRST(&admission->anonymous);
    for (Ticket *ticket = chosen; ticket; ticket = TAILQ_NEXT(ticket, link))
        if (counts[ticket->source] > counts[chosen->source])
            chosen = ticket;
    return chosen;
}

static bool try_evicting(Admission *admission) {
    Ticket *victim = oldest_of_largest_source(admission);
    if (clock_seconds() < victim->arrival + GRACE_SECONDS)
        return false;
    unfile(admission, victim);
    file_as(admission, victim, TICKET_EVICTED);
    admission->evictions++;
    shutdown(victim->socket, SHUT_RDWR);
    return true;
}

static void pause_unlocked(Admission *admission) {
    pthread_mutex_unlock(&admission->lock);
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    pthread_mutex_lock(&admission->lock);
}

void admission_enter(Admission *admission, Ticket *ticket, int socket, const struct sockaddr *address) {
    pthread_mutex_lock(&admission->lock);
    /* Only once: it is the caller's own thread that reaps them, after this returns. */
    if (admission->by_state[TICKET_EVICTED] >= CLOSING_CONNECTIONS)
        pause_unlocked(admission);
    while (is_full(admission) && !try_evicting(admission))
        pause_unlocked(admission);
    *ticket = (Ticket){.socket = socket, .source = source_of(address), .arrival = clock_seconds()};
    file_as(admission, ticket, TICKET_ANONYMOUS);
    pthread_mutex_unlock(&admission->lock);
}

bool admission_authenticate(Admission *admission, Ticket *ticket) {
    if (ticket->state == TICKET_AUTHENTICATED)
        return true; /* so a controller's steps take no lock */
    pthread_mutex_lock(&admission->lock);
    if (ticket->state == TICKET_ANONYMOUS &&
        admission->by_state[TICKET_AUTHENTICATED] < admission->max_authenticated) {
        unfile(admission, ticket);
        file_as(admission, ticket, TICKET_AUTHENTICATED);
    }
    pthread_mutex_unlock(&admission->lock);
    return ticket->state == TICKET_AUTHENTICATED;
}

void admission_leave(Admission *admission, Ticket *ticket) {
    pthread_mutex_lock(&admission->lock);
    unfile(admission, ticket);
    pthread_mutex_unlock(&admission->lock);
}
