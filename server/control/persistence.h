/* Keeps controllers across restarts, on two threads so that no step waits. One builds the controllers again
 * after a restart; the other saves what steps have changed and left to remember. */
#pragma once

#include "control/registry.h"
#include "runtime/periodic_task.h"

typedef struct {
    ControllerRegistry *registry;
    Database *database;
    PeriodicTask building, saving;
} ControllerPersistence;

/* The registry and the database must be set. */
bool persistence_start(ControllerPersistence *persistence, size_t budget, Error *error);
/* Saves the last changes, so call it once no step can run. False if they could not be. */
bool persistence_stop(ControllerPersistence *persistence, Error *error);
