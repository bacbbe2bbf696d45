/* The Idempotency-Key header, which makes it safe to send a POST again. */
#pragma once

#include "http/exchange.h"

/* Fills in the exchange's key and fingerprint. */
bool idempotency_read_key(Exchange *exchange, Error *error);

/* Creates something, and stores the exchange's key with it. If its key has done so already, this runs
 * `recall` instead, with the exchange's id set to what was created. */
bool idempotency_create(Exchange *exchange, Handler *create, Handler *recall, Error *error);

/* Answers for a job or batch that has just been stored, and tells the workers. If the reply that was asked
 * for does not fit, the client hears only that it was accepted, since an error would have it posted again. */
bool idempotency_acknowledge(Exchange *exchange, Handler *acknowledge, Error *error);
