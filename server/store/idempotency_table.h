/* What each Idempotency-Key has created. A key is stored in the same transaction as what it created, in the
 * table "receipts". */
#pragma once

#include "store/database.h"

typedef struct {
    const char *key;             /* NULL for a request without one */
    const char *fingerprint;     /* of the request */
    const char *old_fingerprint; /* as version 0.1.0 stored it, which left out the Content-Type */
} IdempotencyKey;

/* Fails its transaction if the key is taken. Does nothing without a key. */
Statement idempotency_insertion(IdempotencyKey idempotency, const char *id);
/* The id of what was created under this key, or NULL in `*id`. Refuses a key that another request has used.
 */
bool idempotency_find(Database *database, Arena *arena, IdempotencyKey idempotency, const char **id,
                      Error *error);
bool idempotency_refuse_reuse(Error *error);
/* Deletes a portion of those that are older than `days`. */
bool idempotency_prune(Database *database, Arena *arena, double days, int *deleted, Error *error);
