/* A connection to NATS that neither hangs as it opens nor crashes as it closes.
 *
 * libnats 3.4.1 puts no deadline on the TLS handshake, and spins for ever if its greeting gets no answer. Its
 * reader also uses subscriptions that another thread has freed by closing. Shutting the socket down gets
 * round all three, so a link keeps a copy of that. */
#pragma once

#include <nats/nats.h>

/* Starts out zeroed, which is closed. */
typedef struct {
    natsConnection *connection;
    int socket;
} NatsLink;

/* NATS_TIMEOUT if connecting takes longer than `timeout_ms`. No later write does either. */
natsStatus nats_link_open(NatsLink *link, natsOptions *options, int timeout_ms);
/* After this no message arrives, so its subscriptions may be destroyed. */
void nats_link_close(NatsLink *link);
