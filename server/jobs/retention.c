#include "jobs/retention.h"

#include <time.h>

#include "bounds.h"
#include "runtime/log.h"
#include "store/job_table.h"
#include "store/receipts.h"

static const double SWEEP_SECONDS = 60;
static const struct timespec TURN = {.tv_nsec = 1000000}; /* for other writers, between two portions */

typedef bool Pruning(Database *database, Arena *arena, double days, int *deleted, Error *error);

static bool prune(Retention *retention, Arena *arena, Pruning *portion, double days, int *total,
                  Error *error) {
    const ArenaMark mark = arena_mark(arena);
    for (int deleted = 1; deleted && !retention->chore.stopping; *total += deleted) {
        arena_rewind(arena, mark);
        if (!portion(retention->database, arena, days, &deleted, error))
            return false;
        nanosleep(&TURN, NULL);
    }
    return true;
}

static bool sweep(void *context, Arena *arena, Error *error) {
    Retention *retention = context;
    int keys = 0, jobs = 0;
    const bool swept =
        prune(retention, arena, receipts_prune, RECEIPT_DAYS, &keys, error) &&
        (!retention->job_days || prune(retention, arena, jobs_prune, retention->job_days, &jobs, error));
    if (jobs)
        LOG("retention", LOG_NUMBER("deleted_jobs", jobs));
    return swept;
}

bool retention_start(Retention *retention, size_t budget, Error *error) {
    retention->chore = (Chore){"delete old jobs and keys", sweep, retention, .seconds = SWEEP_SECONDS};
    return chore_start(&retention->chore, budget, error);
}
