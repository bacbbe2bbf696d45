/* Stored controllers. Each is a document, and what its steps have changed lies beside that, so that saving a
 * set point does not write a network again. */
#pragma once

#include "store/documents.h"

typedef struct {
    const char *id;
    const char *body;    /* a JSON object */
    const char *changes; /* a JSON object with the member "changes", or none */
} StoredController;

bool controller_insert(Database *database, Arena *arena, StoredController controller, const char *summary,
                       IdempotencyKey idempotency, Error *error);
/* One transaction. Ignores the bodies, and any controller that has been deleted. */
bool controllers_save_changes(Database *database, Arena *arena, const StoredController *controllers,
                              int count, Error *error);
/* The controller whose id follows `after`, which is "" for the first. Past the last, its id is NULL. */
bool controller_next(Database *database, Arena *arena, const char *after, StoredController *controller,
                     Error *error);
