#include "control/live.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "api/changes.h"
#include "api/controller.h"
#include "api/step.h"
#include "bounds.h"
#include "common/json_write.h"
#include "control/checkpoint.h"
#include "control/recent.h"
#include "runtime/locked.h"
#include "runtime/log.h"

struct LiveController {
    Arena *arena; /* holds all of this; used only under `solver_lock` */
    atomic_int holders;
    atomic_bool deleted;
    const atomic_bool *stopping;
    StoredController stored; /* as it was made or loaded */

    pthread_mutex_t solver_lock; /* to build or to step */
    ControllerSpec spec;
    Controller *controller;                      /* NULL until it is built */
    Text last_key, last_fingerprint, last_reply; /* the key is empty if the last step had none */

    pthread_mutex_t record_lock; /* held only to copy in or out */
    ChangeSet *change_set;       /* NULL until it is built */
    RecentSteps *recent;         /* likewise */
    Checkpoint *checkpoint;
    Error save_failure;
};

typedef struct {
    Arena *arena;
    StoredController stored;
    const char *file_id;
    LiveController *live;
} LiveCreation;

static bool copy_stored(void *context, Error *error) {
    (void)error;
    LiveCreation *creation = context;
    Arena *arena = creation->arena;
    const StoredController stored = creation->stored;
    creation->live = NEW(arena, LiveController, 1);
    *creation->live = (LiveController){arena,
                                       .holders = 1,
                                       .stored = {arena_printf(arena, "%s", stored.id),
                                                  arena_printf(arena, "%s", stored.body),
                                                  .changes = arena_printf(arena, "%s", stored.changes)},
                                       .checkpoint = checkpoint_create(arena, creation->file_id, stored),
                                       .last_key.arena = arena,
                                       .last_fingerprint.arena = arena,
                                       .last_reply.arena = arena,
                                       .solver_lock = PTHREAD_MUTEX_INITIALIZER,
                                       .record_lock = PTHREAD_MUTEX_INITIALIZER};
    return true;
}

LiveController *live_create(StoredController stored, const char *file_id, size_t budget, SharedBudget *shared,
                            const atomic_bool *stopping, Error *error) {
    LiveCreation creation = {arena_create(budget), stored, file_id, NULL};
    if (!creation.arena) {
        error_set(error, ERROR_RESOURCE, "out of memory");
        return NULL;
    }
    arena_share(creation.arena, shared);
    if (arena_try(creation.arena, copy_stored, &creation, error)) {
        creation.live->stopping = stopping;
        return creation.live;
    }
    arena_destroy(creation.arena);
    return NULL;
}

LiveController *live_hold(LiveController *live) {
    live->holders++;
    return live;
}

void live_release(void *object) {
    LiveController *live = object;
    if (--live->holders == 0)
        arena_destroy(live->arena);
}

const char *live_id(const LiveController *live) {
    return live->stored.id;
}

static const char *as_document(Arena *arena, StoredController stored) {
    Text out = {.arena = arena};
    json_begin_object(&out, NULL);
    json_merge(&out, stored.body);
    json_merge(&out, stored.changes);
    json_end_object(&out);
    return text_string(&out);
}

static bool build(void *context, Error *error) {
    LiveController *live = context;
    Arena *arena = live->arena;
    Document document;
    ControllerChanges changes;
    if (!document_parse(arena, as_document(arena, live->stored), &document, error) ||
        !read_controller((Reading){arena, document.json, .error = error}, NULL, &live->spec, &changes))
        return false;
    const System *system = live->spec.scenario.system;
    checkpoint_recall_changes(live->checkpoint, arena, system, &changes);
    const Monitor monitor = {.deadline = clock_seconds() + MAX_TRIAL_SECONDS, .cancelled = live->stopping};
    Controller *controller = controller_create(arena, &live->spec, &monitor, error);
    if (!controller)
        return false;
    if (!controller_change(controller, &changes, error))
        return error_in_field(error, "changes");
    controller_watch(controller, &(Monitor){.cancelled = live->stopping});
    ChangeSet *change_set = change_set_create(arena, &live->spec.scenario);
    change_set_reserve(change_set, &changes);
    change_set_add(change_set, &changes, controller);
    RecentSteps *recent = recent_create(arena, system);
    if (!checkpoint_recall_memory(live->checkpoint, controller))
        log_fault("%s cannot read what it remembered, and starts afresh", live_id(live));

    live->controller = controller;
    pthread_mutex_lock(&live->record_lock);
    live->change_set = change_set;
    live->recent = recent;
    pthread_mutex_unlock(&live->record_lock);
    return true;
}

static bool build_locked(LiveController *live, Error *error) {
    const ArenaMark mark = arena_mark(live->arena);
    if (live->controller || arena_try(live->arena, build, live, error))
        return true;
    arena_rewind(live->arena, mark);
    return false;
}

bool live_build(LiveController *live, Error *error) {
    pthread_mutex_lock(&live->solver_lock);
    const bool built = build_locked(live, error);
    pthread_mutex_unlock(&live->solver_lock);
    return built;
}

const char *live_summary(const LiveController *live, Arena *arena) {
    return controller_summary(arena, &live->spec, live->controller);
}

typedef struct {
    LiveController *live;
    Reading request;
    IdempotencyKey idempotency;
    Text *out;
    ControllerStep step;
    ControllerReply reply;
    Error save_failure;
} LiveStep;

/* Before the reply leaves, so that no plant can get a control that a crash would forget. */
static bool record(void *context, Error *error) {
    (void)error;
    LiveStep *call = context;
    LiveController *live = call->live;
    const bool changed = change_set_add(live->change_set, &call->step.changes, live->controller);
    recent_add(live->recent, &call->step, &call->reply);
    checkpoint_record(live->checkpoint, live->controller, changed ? live->change_set : NULL);
    if (live->save_failure.kind)
        call->save_failure = live->save_failure;
    return true;
}

/* In the controller's arena. */
static bool advance(void *context, Error *error) {
    LiveStep *call = context;
    LiveController *live = call->live;
    const ControllerChanges *changes = &call->step.changes;
    change_set_reserve(live->change_set, changes);
    if (!controller_step(live->controller, &call->step, &call->reply, error))
        return false;
    return locked_try(&live->record_lock, live->arena, record, call, error);
}

static void replace(Text *text, const char *bytes, size_t size) {
    text->size = 0;
    text_append(text, bytes, size);
}

/* In the controller's arena. */
static bool remember(void *context, Error *error) {
    (void)error;
    const LiveStep *call = context;
    LiveController *live = call->live;
    const IdempotencyKey idempotency = call->idempotency;
    replace(&live->last_reply, call->out->bytes, call->out->size);
    replace(&live->last_fingerprint, idempotency.fingerprint, strlen(idempotency.fingerprint));
    replace(&live->last_key, idempotency.key, strlen(idempotency.key));
    return true;
}

static bool repeat(LiveController *live, const LiveStep *call, Error *error) {
    if (strcmp(call->idempotency.fingerprint, text_string(&live->last_fingerprint)) != 0)
        return idempotency_refuse_reuse(error);
    text_append(call->out, live->last_reply.bytes, live->last_reply.size);
    return true;
}

/* In the request's arena. */
static bool answer(void *context, Error *error) {
    LiveStep *call = context;
    LiveController *live = call->live;
    const char *key = call->idempotency.key;
    if (key && live->last_key.size && strcmp(key, text_string(&live->last_key)) == 0)
        return repeat(live, call, error);
    const System *system = live->spec.scenario.system;
    if (!read_step(call->request, system, &call->step) || !arena_try(live->arena, advance, call, error))
        return false;
    live->last_key.size = 0;
    write_step_reply(call->out, system, &call->reply,
                     warn_of_unsaved(call->request.arena, &call->save_failure));
    return !key || arena_try(live->arena, remember, call, error);
}

static bool prepare(void *context, Error *error) {
    (void)error;
    controller_prepare(context);
    return true;
}

/* If another step has the lock, it will prepare in its turn. A failure is left for the next step to meet. */
void live_prepare(void *object) {
    LiveController *live = object;
    if (pthread_mutex_trylock(&live->solver_lock) != 0)
        return;
    arena_try(live->arena, prepare, live->controller, &(Error){0});
    pthread_mutex_unlock(&live->solver_lock);
}

bool live_step(LiveController *live, Reading request, IdempotencyKey idempotency, Text *reply) {
    LiveStep call = {live, request, idempotency, .out = reply};
    pthread_mutex_lock(&live->solver_lock);
    const bool answered =
        (!live->deleted || refuse_unknown(DOCUMENT_CONTROLLER, live_id(live), NULL, request.error)) &&
        build_locked(live, request.error) && arena_try(request.arena, answer, &call, request.error);
    pthread_mutex_unlock(&live->solver_lock);
    return answered;
}

bool live_exclusively(LiveController *live, Arena *arena, bool (*body)(void *context, Error *error),
                      void *context, Error *error) {
    return locked_try(&live->solver_lock, arena, body, context, error);
}

typedef struct {
    LiveController *live;
    Arena *arena;
    StoredController stored;
    const RecentSteps *recent;
    CheckpointCopy copy;
} LiveView;

static bool look(LiveView *view, bool (*body)(void *context, Error *error), Error *error) {
    pthread_mutex_lock(&view->live->record_lock);
    const bool seen = !view->live->change_set || arena_try(view->arena, body, view, error);
    pthread_mutex_unlock(&view->live->record_lock);
    return seen;
}

static bool view_changes(void *context, Error *error) {
    (void)error;
    LiveView *view = context;
    Text out = {.arena = view->arena};
    json_begin_object(&out, NULL);
    change_set_write(&out, "changes", view->live->change_set);
    json_end_object(&out);
    view->stored.changes = text_string(&out);
    return true;
}

static bool view_unsaved(void *context, Error *error) {
    LiveView *view = context;
    view->copy = checkpoint_copy_unsaved(view->live->checkpoint, view->arena);
    return !view->copy.has_changes || view_changes(view, error);
}

const char *live_document(LiveController *live, Arena *arena, Error *error) {
    LiveView view = {live, arena, .stored = live->stored};
    return look(&view, view_changes, error) ? as_document(arena, view.stored) : NULL;
}

static bool view_recent(void *context, Error *error) {
    (void)error;
    LiveView *view = context;
    view->recent = recent_copy(view->arena, view->live->recent);
    return true;
}

bool live_write_recent(LiveController *live, Text *out, const char *name, Error *error) {
    LiveView view = {live, .arena = out->arena};
    if (!look(&view, view_recent, error))
        return false;
    recent_write(out, name, view.recent);
    return true;
}

bool live_unsaved(LiveController *live, Arena *arena, StoredController *stored, Error *error) {
    LiveView view = {live, arena, .stored.id = live->stored.id};
    if (!look(&view, view_unsaved, error))
        return false;
    *stored = view.stored;
    checkpoint_copy_write(view.copy, arena, stored);
    return true;
}

void live_note_saved(LiveController *live, StoredController stored) {
    pthread_mutex_lock(&live->record_lock);
    checkpoint_note_saved(live->checkpoint, stored);
    pthread_mutex_unlock(&live->record_lock);
}

void live_note_saving(LiveController *live, const Error *failure) {
    pthread_mutex_lock(&live->record_lock);
    live->save_failure = *failure;
    pthread_mutex_unlock(&live->record_lock);
}

void live_note_deleted(LiveController *live) {
    live->deleted = true;
    checkpoint_note_deleted(live->checkpoint);
}
