/* The two threads that spare steps the slow work. One builds the controllers again after a restart; the other
 * saves what steps have changed. */
#pragma once

#include "control/roster.h"
#include "runtime/chore.h"

typedef struct {
    Roster *roster;
    Database *database;
    Chore building, saving;
} Keeper;

/* The roster and the database must be set. */
bool keeper_start(Keeper *keeper, size_t budget, Error *error);
/* Saves the last changes, so call it once no step can run. */
void keeper_stop(Keeper *keeper);
