/* A listening socket, and how one is opened for TCP. */
#pragma once

#include "http/tls.h"

typedef struct {
    int socket;
    const Tls *tls;            /* NULL for plain HTTP */
    char url[128];             /* with the port that was really bound */
    struct MHD_Daemon *server; /* NULL until it is served */
} Listener;

/* `address` is HOST:PORT, with an IPv6 host in brackets. Beyond loopback, it is refused without a token.
 * The listener's `tls` must be set. */
bool listener_open(const char *address, bool has_token, Listener *listener, Error *error);
