/* While controllers are in use, other computations take only the processor time that their steps leave.
 *
 * A thread that has yielded cannot regain its priority. It should take no lock that others need, and end
 * soon after its computation. */
#pragma once

#include <pthread.h>

#include "base/arena.h"

typedef struct {
    _Atomic double urgent_until;
    pthread_mutex_t lock;
    struct Runner *runners;
} Priority;

#define PRIORITY_INITIALIZER \
    { .lock = PTHREAD_MUTEX_INITIALIZER }

/* A controller has been made or is taking a step. */
void priority_urge(Priority *priority);
/* The last controller has gone. */
void priority_relax(Priority *priority);
bool priority_is_urgent(const Priority *priority);

typedef struct {
    Arena *arena;
    bool (*body)(void *context, Error *error);
    void *context;
} Computation;

/* As arena_try(), and says whether this thread had to yield. */
bool priority_run_here(Priority *priority, Computation computation, bool *yielded, Error *error);
/* The same on a new thread, so that this one keeps its priority. */
bool priority_run_apart(Priority *priority, Computation computation, Error *error);
