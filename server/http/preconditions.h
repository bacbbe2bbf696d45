/* ETag, If-Match and If-None-Match (RFC 9110, section 13), for every route alike.
 *
 * A resource's tag is the digest of what GET gives for it. So nothing is stored, a tag outlasts a restart,
 * and no handler can forget to change one. */
#pragma once

#include "http/exchange.h"

/* Runs the route's handler, if the request's preconditions hold. No other write can come between a PUT or
 * DELETE and its check. */
bool preconditions_handle(Exchange *exchange, Error *error);
