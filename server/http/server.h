/* libmicrohttpd with a thread per connection: admits a request, gathers its body and runs its handler. */
#pragma once

#include "http/exchange.h"
#include "http/listener.h"

bool server_reserve_files(int connections, Error *error);
/* Takes over the listener's socket. */
bool server_start(Service *service, Listener *listener, Error *error);
/* Gives replies in progress a moment to leave. The service must be stopping, so that no handler waits. */
void server_stop(Service *service, Listener *listeners, int count);
