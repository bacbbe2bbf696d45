/* One controller in memory, which threads share. It is built from its stored form, whether it is new or the
 * daemon has restarted. Nothing here touches the disk. */
#pragma once

#include "base/monitor.h"
#include "store/controller_table.h"

typedef struct Live Live;

/* Copies the stored form, and does not build it. The caller holds the result. `stopping` cuts its work short.
 */
Live *live_create(StoredController stored, size_t budget, const atomic_bool *stopping, Error *error);
/* It is freed when its last holder lets go. live_release() suits arena_defer(). */
Live *live_hold(Live *live);
void live_release(void *object);

const char *live_id(const Live *live);

/* Does nothing the second time. */
bool live_build(Live *live, Error *error);
/* Of one that has been built. */
const char *live_summary(const Live *live, Arena *arena);
/* Waits for any step in progress, and builds the controller if nobody has yet. A step with the last one's key
 * gets its reply again. */
bool live_step(Live *live, Reading request, Receipt receipt, Text *reply);

/* The stored form as it is now; NULL changes on error. Never waits for a step. */
StoredController live_stored(Live *live, Arena *arena, Error *error);
/* The same as one document. NULL on error. */
const char *live_document(Live *live, Arena *arena, Error *error);
/* The count of the steps that have changed the stored form, or 0 if that revision has been saved. */
unsigned long live_unsaved_revision(const Live *live);
void live_note_saved(Live *live, unsigned long revision);
