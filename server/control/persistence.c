#include "control/persistence.h"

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

static bool save_changed(void *context, Arena *arena, Error *error) {
    const ControllerPersistence *persistence = context;
    LIST(StoredController) unsaved = {0};
    LIST(LiveController *) owners = {0};
    for (LiveController **live = registry_members(persistence->registry, arena); *live; live++) {
        StoredController stored;
        if (!live_unsaved(*live, arena, &stored, error))
            return false;
        if (stored.steps) {
            *PUSH(arena, unsaved) = stored;
            *PUSH(arena, owners) = *live;
        }
    }
    if (unsaved.count && !controllers_save(persistence->database, arena, unsaved.items, unsaved.count, error))
        return false;
    for (int i = 0; i < unsaved.count; i++)
        live_note_saved(owners.items[i], unsaved.items[i]);
    return true;
}

bool persistence_start(ControllerPersistence *persistence, size_t budget, Error *error) {
    persistence->building =
        (PeriodicTask){"build the controllers", build_each, persistence, .seconds = INFINITY};
    persistence->saving =
        (PeriodicTask){"save the controllers' changes", save_changed, persistence, .seconds = SAVE_SECONDS};
    return periodic_task_start(&persistence->building, budget, error) &&
           periodic_task_start(&persistence->saving, budget, error);
}

void persistence_stop(ControllerPersistence *persistence) {
    periodic_task_stop(&persistence->saving);
    periodic_task_stop(&persistence->building);
}
