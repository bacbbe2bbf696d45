/* Work that a thread of its own does at once, then at intervals, and once more when it is stopped. */
#pragma once

#include "base/arena.h"
#include "runtime/beacon.h"

/* Runs under arena_try(), in an arena that is emptied each time. */
typedef bool ChoreRound(void *context, Arena *arena, Error *error);

typedef struct {
    const char *purpose; /* as in "cannot <purpose>", for the log */
    ChoreRound *round;
    void *context;
    double seconds; /* between rounds; may be infinite */

    /* Set by chore_start(). */
    Arena *arena;
    pthread_t thread;
    Beacon bell;
    atomic_bool stopping;
} Chore;

bool chore_start(Chore *chore, size_t budget, Error *error);
/* Brings the next round forward. */
void chore_wake(Chore *chore);
/* Does nothing to a chore that is not running. */
void chore_stop(Chore *chore);
