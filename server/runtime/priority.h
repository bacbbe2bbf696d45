/* While controllers are in use, other computations take only the processor time that their steps leave.
 *
 * A thread that computes then yields: it moves to SCHED_IDLE, and cannot regain its priority. It should take
 * no lock that others need, and end soon after its computation. */
#pragma once

#include <pthread.h>

#include "base/arena.h"

typedef struct {
    _Atomic double favoured_until;
    pthread_mutex_t lock;
    struct ComputeThread *threads;
} Priority;

#define PRIORITY_INITIALIZER \
    { .lock = PTHREAD_MUTEX_INITIALIZER }

/* A controller has been made or is taking a step. */
void priority_favour_steps(Priority *priority);
/* The last controller has gone. */
void priority_reset(Priority *priority);
bool priority_favours_steps(const Priority *priority);

typedef struct {
    Arena *arena;
    bool (*body)(void *context, Error *error);
    void *context;
} Computation;

/* As arena_try(), and says whether this thread had to yield. */
bool priority_run_here(Priority *priority, Computation computation, bool *yielded, Error *error);
/* The same on a new thread, so that this one keeps its priority. */
bool priority_run_apart(Priority *priority, Computation computation, Error *error);
