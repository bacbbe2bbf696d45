#include "control/keeper.h"

#include <stdlib.h>

#include "jobs/beacon.h"
#include "log.h"

static const double SAVE_INTERVAL_SECONDS = 0.5;

typedef struct {
    Arena *arena;
    pthread_t thread;
    bool started;
} Chore;

struct Keeper {
    Roster *roster;
    Database *database;
    Beacon stop;
    Chore building, saving;
    LIST(Live *) taken; /* those whose changes are being saved */
};

static bool build_each(void *context, Error *error) {
    Keeper *keeper = context;
    for (Live **live = roster_members(keeper->roster, keeper->building.arena);
         *live && !beacon_count(&keeper->stop); live++)
        if (!live_build(*live, error))
            log_line("%s is not built, and its next step will try again: %s", live_id(*live), error->message);
    return true;
}

static void *build(void *context) {
    Keeper *keeper = context;
    Error error;
    if (!arena_try(keeper->building.arena, build_each, keeper, &error))
        log_line("each controller is left to its first step to build: %s", error.message);
    arena_rewind(keeper->building.arena, (ArenaMark){0});
    return NULL;
}

static bool save_changed(void *context, Error *error) {
    Keeper *keeper = context;
    Arena *arena = keeper->saving.arena;
    LIST(StoredController) changed = {0};
    for (Live **live = roster_members(keeper->roster, arena); *live; live++) {
        if (!live_is_unsaved(*live))
            continue;
        *PUSH(arena, keeper->taken) = *live;
        live_set_unsaved(*live, false);
        const StoredController stored = live_stored(*live, arena, error);
        if (!stored.changes)
            return false;
        *PUSH(arena, changed) = stored;
    }
    return !changed.count ||
           controllers_save_changes(keeper->database, arena, changed.items, changed.count, error);
}

/* It polls, since waking it would cost each step a system call. */
static void *save(void *context) {
    Keeper *keeper = context;
    for (bool last = false; !last;) {
        last = beacon_wait(&keeper->stop, 0, clock_seconds() + SAVE_INTERVAL_SECONDS);
        Error error;
        keeper->taken.count = keeper->taken.capacity = 0;
        if (!arena_try(keeper->saving.arena, save_changed, keeper, &error)) {
            log_line("cannot save the controllers' changes: %s", error.message);
            for (int i = 0; i < keeper->taken.count; i++)
                live_set_unsaved(keeper->taken.items[i], true);
        }
        arena_rewind(keeper->saving.arena, (ArenaMark){0});
    }
    return NULL;
}

static bool start(Keeper *keeper, Chore *chore, void *(*run)(void *), size_t budget) {
    chore->arena = arena_create(budget);
    return chore->started = chore->arena && pthread_create(&chore->thread, NULL, run, keeper) == 0;
}

static void finish(Chore *chore) {
    if (chore->started)
        pthread_join(chore->thread, NULL);
    arena_destroy(chore->arena);
}

Keeper *keeper_start(Roster *roster, Database *database, size_t budget, Error *error) {
    Keeper *keeper = malloc(sizeof *keeper);
    if (keeper) {
        *keeper = (Keeper){roster, database, .stop = BEACON_INITIALIZER};
        if (start(keeper, &keeper->building, build, budget) && start(keeper, &keeper->saving, save, budget))
            return keeper;
    }
    keeper_stop(keeper);
    error_set(error, ERROR_RESOURCE, "cannot start the controllers' threads");
    return NULL;
}

void keeper_stop(Keeper *keeper) {
    if (!keeper)
        return;
    beacon_raise(&keeper->stop);
    finish(&keeper->saving);
    finish(&keeper->building);
    free(keeper);
}
