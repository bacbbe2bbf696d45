#include "control/live.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "api/changes.h"
#include "api/controller.h"
#include "api/step.h"
#include "bounds.h"
#include "common/json_write.h"

struct Live {
    Arena *arena; /* holds all of this; used only in one's turn */
    atomic_int holders;
    const atomic_bool *stopping;
    StoredController stored; /* as it was made or loaded */

    pthread_mutex_t turn; /* to build or to step */
    ControllerSpec spec;
    Controller *controller;                      /* NULL until it is built */
    Text last_key, last_fingerprint, last_reply; /* the key is empty if the last step had none */

    pthread_mutex_t ledger_lock; /* held only to copy in or out */
    Ledger *ledger;              /* NULL until it is built */
    atomic_ulong revision, saved_revision;
};

typedef struct {
    Arena *arena;
    StoredController stored;
    Live *live;
} Creation;

static bool copy_stored(void *context, Error *error) {
    (void)error;
    Creation *creation = context;
    Arena *arena = creation->arena;
    const StoredController stored = creation->stored;
    creation->live = NEW(arena, Live, 1);
    *creation->live =
        (Live){arena,
               .holders = 1,
               .stored = {arena_printf(arena, "%s", stored.id), arena_printf(arena, "%s", stored.body),
                          arena_printf(arena, "%s", stored.changes)},
               .last_key.arena = arena,
               .last_fingerprint.arena = arena,
               .last_reply.arena = arena,
               .turn = PTHREAD_MUTEX_INITIALIZER,
               .ledger_lock = PTHREAD_MUTEX_INITIALIZER};
    return true;
}

Live *live_create(StoredController stored, size_t budget, const atomic_bool *stopping, Error *error) {
    Creation creation = {arena_create(budget), stored, NULL};
    if (!creation.arena) {
        error_set(error, ERROR_RESOURCE, "out of memory");
    } else if (arena_try(creation.arena, copy_stored, &creation, error)) {
        creation.live->stopping = stopping;
        return creation.live;
    }
    arena_destroy(creation.arena);
    return NULL;
}

Live *live_hold(Live *live) {
    live->holders++;
    return live;
}

void live_release(void *object) {
    Live *live = object;
    if (--live->holders == 0)
        arena_destroy(live->arena);
}

const char *live_id(const Live *live) {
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
    Live *live = context;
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
    Ledger *ledger = ledger_create(arena, &live->spec.scenario);
    ledger_reserve(ledger, &changes);
    ledger_enter(ledger, &changes, NAN);

    live->controller = controller;
    pthread_mutex_lock(&live->ledger_lock);
    live->ledger = ledger;
    pthread_mutex_unlock(&live->ledger_lock);
    return true;
}

static bool build_in_turn(Live *live, Error *error) {
    const ArenaMark mark = arena_mark(live->arena);
    if (live->controller || arena_try(live->arena, build, live, error))
        return true;
    arena_rewind(live->arena, mark);
    return false;
}

bool live_build(Live *live, Error *error) {
    pthread_mutex_lock(&live->turn);
    const bool built = build_in_turn(live, error);
    pthread_mutex_unlock(&live->turn);
    return built;
}

const char *live_summary(const Live *live, Arena *arena) {
    return controller_summary(arena, &live->spec, live->controller);
}

typedef struct {
    Live *live;
    Reading request;
    Receipt receipt;
    Text *out;
    ControllerStep step;
    ControllerReply reply;
} Stepping;

/* In the controller's arena. */
static bool advance(void *context, Error *error) {
    Stepping *stepping = context;
    Live *live = stepping->live;
    const ControllerChanges *changes = &stepping->step.changes;
    ledger_reserve(live->ledger, changes);
    if (!controller_step(live->controller, &stepping->step, &stepping->reply, error))
        return false;
    pthread_mutex_lock(&live->ledger_lock);
    if (ledger_enter(live->ledger, changes, stepping->reply.time))
        live->revision++;
    pthread_mutex_unlock(&live->ledger_lock);
    return true;
}

static void replace(Text *text, const char *bytes, size_t size) {
    text->size = 0;
    text_append(text, bytes, size);
}

/* In the controller's arena. */
static bool remember(void *context, Error *error) {
    (void)error;
    const Stepping *stepping = context;
    Live *live = stepping->live;
    const Receipt receipt = stepping->receipt;
    replace(&live->last_reply, stepping->out->bytes, stepping->out->size);
    replace(&live->last_fingerprint, receipt.fingerprint, strlen(receipt.fingerprint));
    replace(&live->last_key, receipt.key, strlen(receipt.key));
    return true;
}

static bool repeat(Live *live, const Stepping *stepping, Error *error) {
    if (strcmp(stepping->receipt.fingerprint, text_string(&live->last_fingerprint)) != 0)
        return receipt_refuse_reuse(error);
    text_append(stepping->out, live->last_reply.bytes, live->last_reply.size);
    return true;
}

/* In the request's arena. */
static bool answer(void *context, Error *error) {
    Stepping *stepping = context;
    Live *live = stepping->live;
    const char *key = stepping->receipt.key;
    if (key && live->last_key.size && strcmp(key, text_string(&live->last_key)) == 0)
        return repeat(live, stepping, error);
    const System *system = live->spec.scenario.system;
    if (!read_step(stepping->request, system, &stepping->step) ||
        !arena_try(live->arena, advance, stepping, error))
        return false;
    live->last_key.size = 0;
    write_step_reply(stepping->out, system, &stepping->reply);
    return !key || arena_try(live->arena, remember, stepping, error);
}

bool live_step(Live *live, Reading request, Receipt receipt, Text *reply) {
    Stepping stepping = {live, request, receipt, .out = reply};
    pthread_mutex_lock(&live->turn);
    const bool answered =
        build_in_turn(live, request.error) && arena_try(request.arena, answer, &stepping, request.error);
    pthread_mutex_unlock(&live->turn);
    return answered;
}

typedef struct {
    const Ledger *ledger;
    Text out;
} Excerpt;

static bool write_changes(void *context, Error *error) {
    (void)error;
    Excerpt *excerpt = context;
    json_begin_object(&excerpt->out, NULL);
    ledger_write(&excerpt->out, "changes", excerpt->ledger);
    json_end_object(&excerpt->out);
    text_string(&excerpt->out);
    return true;
}

StoredController live_stored(Live *live, Arena *arena, Error *error) {
    StoredController stored = live->stored;
    pthread_mutex_lock(&live->ledger_lock);
    Excerpt excerpt = {live->ledger, {.arena = arena}};
    if (excerpt.ledger)
        stored.changes = arena_try(arena, write_changes, &excerpt, error) ? excerpt.out.bytes : NULL;
    pthread_mutex_unlock(&live->ledger_lock);
    return stored;
}

const char *live_document(Live *live, Arena *arena, Error *error) {
    const StoredController stored = live_stored(live, arena, error);
    return stored.changes ? as_document(arena, stored) : NULL;
}

unsigned long live_unsaved_revision(const Live *live) {
    const unsigned long revision = live->revision;
    return revision == live->saved_revision ? 0 : revision;
}

void live_note_saved(Live *live, unsigned long revision) {
    live->saved_revision = revision;
}
