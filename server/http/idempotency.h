/* The Idempotency-Key header, which makes it safe to send a POST again. */
#pragma once

#include "http/exchange.h"

/* Fills in the exchange's key and fingerprint. */
bool idempotency_read_key(Exchange *exchange, Error *error);

/* Creates something, and stores the exchange's key with it. If its key has done so already, this runs
 * `recall` instead, with the exchange's id set to what was created. */
bool idempotency_create(Exchange *exchange, Handler *create, Handler *recall, Error *error);

/* Answers for a job or batch that has just been stored, and tells the workers. A brief reply is made first.
 * If the client `wants_more`, a wait or a batch's jobs, the full one replaces it unless that does not fit in
 * memory: an error would have the request posted again. */
bool idempotency_acknowledge(Exchange *exchange, Handler *acknowledge, bool wants_more, Error *error);
