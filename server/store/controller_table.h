/* Stored controllers. Each is a document, and what its steps have changed and left to remember lies beside
 * that, so that saving a set point does not write a network again. */
#pragma once

#include "store/documents.h"

typedef struct {
    const char *id;
    const char *body;    /* a JSON object */
    const char *changes; /* a JSON object with the member "changes", or none */
    const char *steps;   /* how many it has taken, in decimal; NULL for none */
    const char *memory;  /* its numbers after those, each followed by a space */
} StoredController;

bool controller_insert(Database *database, Arena *arena, StoredController controller, const char *summary,
                       IdempotencyKey idempotency, Error *error);
/* One transaction. Ignores the bodies, changes that are NULL, and any controller that has been deleted. */
bool controllers_save(Database *database, Arena *arena, const StoredController *controllers, int count,
                      Error *error);
/* The controller whose id follows `after`, which is "" for the first. Past the last, its id is NULL. */
bool controller_next(Database *database, Arena *arena, const char *after, StoredController *controller,
                     Error *error);
