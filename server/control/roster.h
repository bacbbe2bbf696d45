/* All the controllers. A step finds its own here, under a lock that is never held across any other work. */
#pragma once

#include "control/live.h"

typedef struct Roster Roster;

/* `budget` bounds the memory of each controller. NULL when out of memory. */
Roster *roster_create(Store *store, int limit, size_t budget, const atomic_bool *stopping);
/* Reads the stored controllers, even if there are more than the limit, without building them. */
bool roster_load(Roster *roster, Arena *arena, Error *error);
void roster_free(Roster *roster);

/* How many there are or are being made. */
int roster_size(const Roster *roster);

/* Makes and stores a controller. ERROR_BUSY if there are too many. */
bool roster_add(Roster *roster, Reading request, Receipt receipt, NewDocument *document);
/* The controller lasts as long as the arena, even if it is removed meanwhile. NULL if there is none. */
Live *roster_find(Roster *roster, Arena *arena, const char *id, Error *error);
/* Likewise all of them, ended by a NULL. */
Live **roster_members(Roster *roster, Arena *arena);
bool roster_remove(Roster *roster, Arena *arena, const char *id, Error *error);

/* The store's documents, and the controllers as they are now. */
Library roster_library(Roster *roster);
