/* The two threads that spare steps the slow work. One builds the controllers again after a restart; the other
 * saves what steps have changed. */
#pragma once

#include "control/roster.h"

typedef struct Keeper Keeper;

Keeper *keeper_start(Roster *roster, Database *database, size_t budget, Error *error);
/* Saves the last changes, so call it once no step can run. The keeper may be NULL. */
void keeper_stop(Keeper *keeper);
