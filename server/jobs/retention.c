#include "jobs/retention.h"

#include <time.h>

#include "bounds.h"
#include "runtime/log.h"
#include "store/idempotency_table.h"
#include "store/job_table.h"

static const double SWEEP_SECONDS = 60;                    /* prompt enough for ages that are given in days */
static const struct timespec PAUSE = {.tv_nsec = 1000000}; /* for other writers, between two portions */

typedef bool Pruning(Database *database, Arena *arena, double days, int *deleted, Error *error);

static bool prune(Retention *retention, Arena *arena, Pruning *portion, double days, int *total,
                  Error *error) {
    const ArenaMark mark = arena_mark(arena);
    for (int deleted = 1; deleted && !retention->task.stopping; *total += deleted) {
        arena_rewind(arena, mark);
        if (!portion(retention->database, arena, days, &deleted, error))
            return false;
        nanosleep(&PAUSE, NULL);
    }
    return true;
}

static bool sweep(void *context, Arena *arena, Error *error) {
    Retention *retention = context;
    int keys = 0, jobs = 0;
    const bool swept =
        prune(retention, arena, idempotency_prune, IDEMPOTENCY_DAYS, &keys, error) &&
        (!retention->job_days || prune(retention, arena, jobs_prune, retention->job_days, &jobs, error));
    if (jobs)
        LOG("retention", LOG_NUMBER("deleted_jobs", jobs));
    return swept;
}

bool retention_start(Retention *retention, size_t budget, Error *error) {
    retention->task = (PeriodicTask){"delete old jobs and keys", sweep, retention, .seconds = SWEEP_SECONDS};
    return periodic_task_start(&retention->task, budget, error);
}
