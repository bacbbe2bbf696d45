/* Which handler serves which method and path, for whom, and with which query parameters. */
#pragma once

#include "http/exchange.h"

/* Sets the exchange's route, if there is one. */
void route_find(Exchange *exchange);
/* Sets its id and query, or says why it has no route. */
bool route_read_url(Exchange *exchange, Error *error);

/* The route of the same path for another method, or NULL. */
const Route *route_sibling(const Route *route, const char *method);
/* Whether its path ends in an id, and so names one thing that GET gives. */
bool route_is_item(const Route *route);
