/* While controllers are in use, other computations take only the processor time that their steps leave.
 *
 * A thread that computes then yields: it moves to SCHED_IDLE, and cannot regain its priority. It should take
 * no lock that others need, and run nothing but computations. Its helpers on idle cores do the same. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "base/parallel.h"

typedef struct {
    _Atomic double favoured_until;
    pthread_mutex_t lock;
    LIST_HEAD(, ComputeThread) threads;
    Cores cores;

    /* For priority_run_apart(). */
    atomic_int apart; /* its threads */
    atomic_int spare; /* those that wait for a call, less the calls that wait for them */
    STAILQ_HEAD(, ApartCall) calls;
    pthread_cond_t called, none_apart;
} Priority;

/* Computations get helpers while fewer threads than `cores` compute. */
void priority_init(Priority *priority, int cores);
/* Once nothing computes any more. */
void priority_stop(Priority *priority);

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

/* As parallel_run(), and says whether this thread had to yield. */
bool priority_run_here(Priority *priority, Computation computation, bool *yielded, Error *error);
/* The same on another thread, so that this one keeps its priority. */
bool priority_run_apart(Priority *priority, Computation computation, Error *error);
