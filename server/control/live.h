/* One controller in memory, which threads share. It is built from its stored form, whether it is new or the
 * daemon has restarted. Nothing here touches the disk. */
#pragma once

#include "base/monitor.h"
#include "store/controller_table.h"

typedef struct LiveController LiveController;

/* Copies the stored form, and does not build it. The caller holds the result. `stopping` cuts its work short.
 */
LiveController *live_create(StoredController stored, size_t budget, SharedBudget *shared,
                            const atomic_bool *stopping, Error *error);
/* It counts its references, and is freed with the last. live_release() suits arena_defer(). */
LiveController *live_hold(LiveController *live);
void live_release(void *object);

const char *live_id(const LiveController *live);

/* Does nothing the second time. */
bool live_build(LiveController *live, Error *error);
/* What lists show. The controller must have been built. */
const char *live_summary(const LiveController *live, Arena *arena);
/* Waits for any step in progress, and builds the controller if nobody has yet. A step with the last one's key
 * gets its reply again. */
bool live_step(LiveController *live, Reading request, IdempotencyKey idempotency, Text *reply);
/* For the next step, once the reply to one has left. It suits arena_defer(). */
void live_prepare(void *object);

/* The stored form as it is now; NULL changes on error. Never waits for a step. */
StoredController live_stored(LiveController *live, Arena *arena, Error *error);
/* The same as one document. NULL on error. */
const char *live_document(LiveController *live, Arena *arena, Error *error);
/* The count of the steps that have changed the stored form, or 0 if that revision has been saved. */
unsigned long live_unsaved_revision(const LiveController *live);
void live_note_saved(LiveController *live, unsigned long revision);
