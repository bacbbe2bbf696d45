#include "runtime/chore.h"

#include <string.h>

#include "base/monitor.h"
#include "runtime/log.h"

static bool run_round(void *context, Error *error) {
    const Chore *chore = context;
    return chore->round(chore->context, chore->arena, error);
}

static void *repeat(void *context) {
    Chore *chore = context;
    for (Error last = {0};;) {
        const unsigned long seen = beacon_count(&chore->bell);
        const bool stopping = chore->stopping;
        Error error;
        if (arena_try(chore->arena, run_round, chore, &error))
            error = (Error){0};
        else if (strcmp(error.message, last.message) != 0) /* a fault that lasts is logged once */
            log_fault("cannot %s: %s", chore->purpose, error.message);
        last = error;
        arena_rewind(chore->arena, (ArenaMark){0});
        if (stopping)
            return NULL;
        beacon_wait(&chore->bell, seen, clock_seconds() + chore->seconds);
    }
}

bool chore_start(Chore *chore, size_t budget, Error *error) {
    chore->bell = (Beacon)BEACON_INITIALIZER;
    chore->arena = arena_create(budget);
    if (chore->arena && pthread_create(&chore->thread, NULL, repeat, chore) == 0)
        return true;
    arena_destroy(chore->arena);
    chore->arena = NULL;
    return error_set(error, ERROR_RESOURCE, "cannot start a thread to %s", chore->purpose);
}

void chore_wake(Chore *chore) {
    beacon_raise(&chore->bell);
}

void chore_stop(Chore *chore) {
    if (!chore->arena)
        return;
    chore->stopping = true;
    chore_wake(chore);
    pthread_join(chore->thread, NULL);
    arena_destroy(chore->arena);
    chore->arena = NULL;
}
