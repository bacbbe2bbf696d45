/* Which handler serves which method and path, and with which query parameters. */
#pragma once

#include "http/exchange.h"

/* Sets the exchange's route, id and query. */
bool route_find(Exchange *exchange, Error *error);
/* The first route with that path, for what must be known before the body is read. Never NULL. */
const Route *route_for_path(const char *path);
