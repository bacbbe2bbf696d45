#include "control/persistence.h"

#include "control/lasting_folder.h"
#include "runtime/log.h"

/* The saver polls, since waking it would cost each step a system call. The manual promises that changes are
 * on disk within a second, so this leaves half of that for the write. */
static const double SAVE_SECONDS = 0.5;

static bool build_each(void *context, Arena *arena, Error *error) {
    ControllerPersistence *persistence = context;
    for (LiveController **live = registry_members(persistence->registry, arena);
         *live && !persistence->building.stopping; live++)
        if (!live_build(*live, error))
            log_fault("%s is not built, and its next step will try again: %s", live_id(*live),
                      error->message);
    return true;
}

typedef struct {
    Database *database;
    Arena *arena;
    LiveController **members;
} Saving;

static bool save(void *context, Error *error) {
    const Saving *saving = context;
    Arena *arena = saving->arena;
    LIST(StoredController) unsaved = {0};
    LIST(LiveController *) owners = {0};
    for (LiveController **live = saving->members; *live; live++) {
        StoredController stored;
        if (!live_unsaved(*live, arena, &stored, error))
            return false;
        if (stored.steps) {
            *PUSH(arena, unsaved) = stored;
            *PUSH(arena, owners) = *live;
        }
    }
    if (unsaved.count && !controllers_save(saving->database, arena, unsaved.items, unsaved.count, error))
        return false;
    for (int i = 0; i < unsaved.count; i++)
        live_note_saved(owners.items[i], unsaved.items[i]);
    return true;
}

static bool save_changed(void *context, Arena *arena, Error *error) {
    const ControllerPersistence *persistence = context;
    Saving saving = {persistence->database, arena, registry_members(persistence->registry, arena)};
    const bool saved = arena_try(arena, save, &saving, error);
    const Error *failure = saved ? &(Error){0} : error;
    for (LiveController **live = saving.members; *live; live++)
        live_note_saving(*live, failure);
    registry_note_saving(persistence->registry, failure);
    return saved;
}

bool persistence_start(ControllerPersistence *persistence, size_t budget, Error *error) {
    persistence->building =
        (PeriodicTask){"build the controllers", build_each, persistence, .seconds = INFINITY};
    persistence->saving =
        (PeriodicTask){"save the controllers' changes", save_changed, persistence, .seconds = SAVE_SECONDS};
    return periodic_task_start(&persistence->building, budget, error) &&
           periodic_task_start(&persistence->saving, budget, error);
}

bool persistence_stop(ControllerPersistence *persistence, Error *error) {
    if (!persistence->registry)
        return true;
    periodic_task_stop(&persistence->building);
    database_keep_ballast(persistence->database, false);
    periodic_task_stop(&persistence->saving);
    const Error failure = registry_save_failure(persistence->registry);
    return !failure.kind || error_set(error, failure.kind,
                                      "the controllers' latest changes are not stored, and last only as long "
                                      "as their files in %s: %s",
                                      lasting_folder(), failure.message);
}
