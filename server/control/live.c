#include "control/live.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "api/changes.h"
#include "api/controller.h"
#include "api/step.h"
#include "bounds.h"
#include "common/json_write.h"

struct LiveController {
    Arena *arena; /* holds all of this; used only under `solver_lock` */
    atomic_int holders;
    const atomic_bool *stopping;
    StoredController stored; /* as it was made or loaded */

    pthread_mutex_t solver_lock; /* to build or to step */
    ControllerSpec spec;
    Controller *controller;                      /* NULL until it is built */
    Text last_key, last_fingerprint, last_reply; /* the key is empty if the last step had none */

    pthread_mutex_t changes_lock; /* held only to copy in or out */
    ChangeSet *change_set;        /* NULL until it is built */
    atomic_ulong revision, saved_revision;
};

typedef struct {
    Arena *arena;
    StoredController stored;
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
                                                  arena_printf(arena, "%s", stored.changes)},
                                       .last_key.arena = arena,
                                       .last_fingerprint.arena = arena,
                                       .last_reply.arena = arena,
                                       .solver_lock = PTHREAD_MUTEX_INITIALIZER,
                                       .changes_lock = PTHREAD_MUTEX_INITIALIZER};
    return true;
}

LiveController *live_create(StoredController stored, size_t budget, SharedBudget *shared,
                            const atomic_bool *stopping, Error *error) {
    LiveCreation creation = {arena_create(budget), stored, NULL};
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
    const Monitor monitor = {.deadline = clock_seconds() + MAX_TRIAL_SECONDS, .cancelled = live->stopping};
    Controller *controller = controller_create(arena, &live->spec, &monitor, error);
    if (!controller)
        return false;
    if (!controller_change(controller, &changes, error))
        return error_in_field(error, "changes");
    controller_watch(controller, &(Monitor){.cancelled = live->stopping});
    ChangeSet *change_set = change_set_create(arena, &live->spec.scenario);
    change_set_reserve(change_set, &changes);
    change_set_add(change_set, &changes, NAN);

    live->controller = controller;
    pthread_mutex_lock(&live->changes_lock);
    live->change_set = change_set;
    pthread_mutex_unlock(&live->changes_lock);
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
} LiveStep;

/* In the controller's arena. */
static bool advance(void *context, Error *error) {
    LiveStep *call = context;
    LiveController *live = call->live;
    const ControllerChanges *changes = &call->step.changes;
    change_set_reserve(live->change_set, changes);
    if (!controller_step(live->controller, &call->step, &call->reply, error))
        return false;
    pthread_mutex_lock(&live->changes_lock);
    if (change_set_add(live->change_set, changes, call->reply.time))
        live->revision++;
    pthread_mutex_unlock(&live->changes_lock);
    return true;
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
    write_step_reply(call->out, system, &call->reply);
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
        build_locked(live, request.error) && arena_try(request.arena, answer, &call, request.error);
    pthread_mutex_unlock(&live->solver_lock);
    return answered;
}

typedef struct {
    const ChangeSet *change_set;
    Text out;
} ChangesWriter;

static bool write_changes(void *context, Error *error) {
    (void)error;
    ChangesWriter *writer = context;
    json_begin_object(&writer->out, NULL);
    change_set_write(&writer->out, "changes", writer->change_set);
    json_end_object(&writer->out);
    text_string(&writer->out);
    return true;
}

StoredController live_stored(LiveController *live, Arena *arena, Error *error) {
    StoredController stored = live->stored;
    pthread_mutex_lock(&live->changes_lock);
    ChangesWriter writer = {live->change_set, {.arena = arena}};
    if (writer.change_set)
        stored.changes = arena_try(arena, write_changes, &writer, error) ? writer.out.bytes : NULL;
    pthread_mutex_unlock(&live->changes_lock);
    return stored;
}

const char *live_document(LiveController *live, Arena *arena, Error *error) {
    const StoredController stored = live_stored(live, arena, error);
    return stored.changes ? as_document(arena, stored) : NULL;
}

unsigned long live_unsaved_revision(const LiveController *live) {
    const unsigned long revision = live->revision;
    return revision == live->saved_revision ? 0 : revision;
}

void live_note_saved(LiveController *live, unsigned long revision) {
    live->saved_revision = revision;
}
