/* Holds a request's caller to the rules of access. */
#pragma once

#include "http/exchange.h"

const struct sockaddr *caller_address(struct MHD_Connection *connection);
/* Sets the exchange's scope. Refuses a caller who may not use its route, or for whom there is no room. */
bool caller_check(Exchange *exchange, Error *error);
