#include "control/keeper.h"

#include "runtime/log.h"

/* It polls, since waking it would cost each step a system call. */
static const double SAVE_SECONDS = 0.5;

static bool build_each(void *context, Arena *arena, Error *error) {
    Keeper *keeper = context;
    for (Live **live = roster_members(keeper->roster, arena); *live && !keeper->building.stopping; live++)
        if (!live_build(*live, error))
            log_fault("%s is not built, and its next step will try again: %s", live_id(*live),
                      error->message);
    return true;
}

static bool save_changed(void *context, Arena *arena, Error *error) {
    const Keeper *keeper = context;
    Live **members = roster_members(keeper->roster, arena);
    LIST(StoredController) changed = {0};
    LIST(unsigned long) revisions = {0};
    for (Live **live = members; *live; live++) {
        const unsigned long revision = live_unsaved_revision(*live);
        *PUSH(arena, revisions) = revision;
        if (!revision)
            continue;
        const StoredController stored = live_stored(*live, arena, error);
        if (!stored.changes)
            return false;
        *PUSH(arena, changed) = stored;
    }
    if (changed.count &&
        !controllers_save_changes(keeper->database, arena, changed.items, changed.count, error))
        return false;
    for (int i = 0; i < revisions.count; i++)
        if (revisions.items[i])
            live_note_saved(members[i], revisions.items[i]);
    return true;
}

bool keeper_start(Keeper *keeper, size_t budget, Error *error) {
    keeper->building = (Chore){"build the controllers", build_each, keeper, .seconds = INFINITY};
    keeper->saving = (Chore){"save the controllers' changes", save_changed, keeper, .seconds = SAVE_SECONDS};
    return chore_start(&keeper->building, budget, error) && chore_start(&keeper->saving, budget, error);
}

void keeper_stop(Keeper *keeper) {
    chore_stop(&keeper->saving);
    chore_stop(&keeper->building);
}
