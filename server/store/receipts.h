/* What each Idempotency-Key has created. A receipt is stored in the same transaction as that. */
#pragma once

#include "store/database.h"

typedef struct {
    const char *key;         /* NULL for a request without one */
    const char *fingerprint; /* of the request */
} Receipt;

/* Fails its transaction if the key is taken. Does nothing without a key. */
Statement receipt_insertion(Receipt receipt, const char *id);
/* The id of what was created under this key, or NULL in `*id`. Refuses a key that another request has used.
 */
bool receipt_find(Database *database, Arena *arena, Receipt receipt, const char **id, Error *error);
bool receipt_refuse_reuse(Error *error);
/* Deletes a portion of those that are older than `days`. */
bool receipts_prune(Database *database, Arena *arena, double days, int *deleted, Error *error);
