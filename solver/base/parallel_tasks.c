/* The parts of parallel.h that deal with memory. */
#include "base/parallel.h"

#include "base/footprint.h"
#include "base/numbers.h"

int parallel_equip(Arena *arena, int wanted, size_t bytes_each, void (*make)(void *), void *context) {
    /* The slots may take one such part of the budget, which an estimate's margin covers. */
    enum { BUDGET_SHARE = 32 };
    const ArenaUsage usage = arena_usage(arena);
    const double affordable =
        usage.held < usage.budget / 2 ? (double)usage.budget / BUDGET_SHARE / (double)bytes_each : 0;
    const int most = (int)lesser(affordable, min_int(wanted, parallel_threads() - 1));
    int made = 0;
    while (made < most && footprint_attempt(arena, make, context))
        made++;
    return made;
}

typedef struct {
    ParallelTask *task;
    void *context;
    int item;
    Arena *arena;
    bool done;
} TaskRun;

typedef struct {
    TaskRun *runs;
    atomic_bool serial; /* the tasks that have not begun are left for the caller alone */
    atomic_bool failed;
    Error error; /* of whichever failed first, unless that was for the budget */
} TaskLoop;

static bool perform(void *context, Error *error) {
    (void)error;
    const TaskRun *run = context;
    run->task(run->arena, run->context, run->item);
    return true;
}

static void try_task(void *context, int item, int slot) {
    (void)slot;
    TaskLoop *loop = context;
    TaskRun *run = &loop->runs[item];
    Error error;
    if (loop->serial)
        return;
    const bool returned = arena_try(run->arena, perform, run, &error),
               refused = arena_was_refused(run->arena);
    run->done = returned && !refused;
    if (run->done)
        return;
    loop->serial = true;
    arena_rewind(run->arena, (ArenaMark){0});
    if (!refused && !atomic_exchange(&loop->failed, true))
        loop->error = error;
}

void parallel_tasks(Arena *arena, int count, ParallelTask *task, void *context) {
    TaskLoop loop = {.runs = RESERVE(arena, TaskRun, count)};
    for (int i = 0; i < count; i++)
        loop.runs[i] = (TaskRun){task, context, i, arena_create_child(arena), false};
    if (count > 1 && parallel_threads() > 1)
        parallel_for(count, MOST_THREADS, try_task, &loop);
    if (loop.failed)
        arena_raise(arena, loop.error.kind, "%s", loop.error.message);
    for (int i = 0; i < count; i++)
        if (!loop.runs[i].done)
            task(loop.runs[i].arena, context, i);
}
