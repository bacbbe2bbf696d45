/* All the controllers. A step finds its own here, under a lock that is never held across any other work. */
#pragma once

#include "control/live.h"

typedef struct ControllerRegistry ControllerRegistry;

/* `budget` bounds the memory of each controller. NULL when out of memory. */
ControllerRegistry *registry_create(Store *store, int limit, size_t budget, const atomic_bool *stopping);
/* Reads the stored controllers, even if there are more than the limit, without building them. */
bool registry_load(ControllerRegistry *registry, Arena *arena, Error *error);
void registry_free(ControllerRegistry *registry);

/* How many there are or are being made. */
int registry_size(const ControllerRegistry *registry);

/* Makes and stores a controller. ERROR_BUSY if there are too many. */
bool registry_add(ControllerRegistry *registry, Reading request, IdempotencyKey idempotency,
                  NewDocument *document);
/* The controller lasts as long as the arena, even if it is removed meanwhile. NULL if there is none. */
LiveController *registry_find(ControllerRegistry *registry, Arena *arena, const char *id, Error *error);
/* Likewise all of them, ended by a NULL. */
LiveController **registry_members(ControllerRegistry *registry, Arena *arena);
bool registry_remove(ControllerRegistry *registry, Arena *arena, const char *id, Error *error);

/* Why what steps have changed could not be stored when that was last tried. Its kind is ERROR_NONE if it was.
 */
void registry_note_saving(ControllerRegistry *registry, const Error *failure);
Error registry_save_failure(ControllerRegistry *registry);

/* The store's documents, and the controllers as they are now. */
Library registry_library(ControllerRegistry *registry);
