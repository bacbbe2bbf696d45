/* One controller in memory, which threads share. It is built from its stored form, whether it is new or the
 * daemon has restarted. Nothing here touches the disk. */
#pragma once

#include "base/monitor.h"
#include "common/text.h"
#include "store/controller_table.h"

typedef struct LiveController LiveController;

/* Copies the stored form, and does not build it. The caller holds the result. `stopping` cuts its work short.
 * `file_id` is the database's. */
LiveController *live_create(StoredController stored, const char *file_id, size_t budget, SharedBudget *shared,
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
/* Runs `body` under arena_try(), between steps. */
bool live_exclusively(LiveController *live, Arena *arena, bool (*body)(void *context, Error *error),
                      void *context, Error *error);

/* None of the rest waits for a step. */

/* The stored form as it is now, as one document. NULL on error. */
const char *live_document(LiveController *live, Arena *arena, Error *error);
bool live_write_recent(LiveController *live, Text *out, const char *name, Error *error);
/* What the database lacks, without the body. Its steps are NULL if that is nothing. */
bool live_unsaved(LiveController *live, Arena *arena, StoredController *stored, Error *error);
void live_note_saved(LiveController *live, StoredController stored);
/* Steps warn of the failure, until one of the kind ERROR_NONE follows. */
void live_note_saving(LiveController *live, const Error *failure);
void live_note_deleted(LiveController *live);
