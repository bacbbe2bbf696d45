/* Loops that idle cores help with.
 *
 * The caller splits its work into items by the problem alone, has each item write results of its own, and
 * combines those in order afterwards. The result is then the same, bit for bit, with any number of threads.
 * The calling thread takes every item that no helper has claimed, so outside parallel_run(), or on a busy
 * machine, these are plain loops. They nest.
 *
 * Waking a helper takes tens of microseconds, so a loop should be worth a few hundred. Items may poll a
 * Monitor, and report to it. */
#pragma once

#include "base/arena.h"

enum { MOST_THREADS = 16 }; /* in one computation */

/* Runs body(context, item, slot) for each item below `count`. Items that run at the same time have different
 * slots, which are below `slots` and name their scratch memory. A body does not allocate. */
typedef void ParallelBody(void *context, int item, int slot);
void parallel_for(int count, int slots, ParallelBody *body, void *context);

/* The most threads that could take part, and so the most slots worth having. No result may depend on it. */
int parallel_threads(void);

/* Makes the scratch memory of helpers' slots, by `make(context)`, and returns how many times: `wanted`, or
 * fewer if there are not the threads or the memory. Estimates of memory leave it out, so it keeps within
 * their margin. */
int parallel_equip(Arena *arena, int wanted, size_t bytes_each, void (*make)(void *context), void *context);

/* A loop of tasks that allocate. Each has an arena of its own, the only one that it may allocate from, which
 * draws on the budget of `arena` and lasts as long. The first task to leave through arena_raise() makes this
 * do so too.
 *
 * A task that was refused memory while others ran is rewound and run again alone. So tasks need to fit only
 * one at a time, and should not change what they start from. */
typedef void ParallelTask(Arena *arena, void *context, int item);
void parallel_tasks(Arena *arena, int count, ParallelTask *task, void *context);

/* The rest is for whoever owns the threads. */

/* What the computations of a process share. Helpers work only while fewer than `count` threads do. */
typedef struct {
    int count;
    atomic_int busy;
    /* May be NULL. A helper thread lives inside this, which must call `work(argument)`. */
    void (*host)(void *context, void (*work)(void *argument), void *argument);
    void *context;
} Cores;

/* As arena_try(), with helpers for the body's loops. They start when first needed, and end with it. */
bool parallel_run(Cores *cores, Arena *arena, bool (*body)(void *context, Error *error), void *context,
                  Error *error);
