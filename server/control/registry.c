#include "control/registry.h"

#include <stdlib.h>
#include <string.h>

#include "api/controller.h"
#include "bounds.h"
#include "control/lasting_folder.h"

struct ControllerRegistry {
    Store *store;
    int limit;
    size_t budget;
    const atomic_bool *stopping;
    atomic_int reserved; /* the controllers, and those being made */

    pthread_mutex_t lock;
    int count;
    LiveController *members[MAX_CONTROLLERS];
    Error save_failure;
    SharedBudget shared; /* room for two of the largest, so that many cannot exhaust the machine */
};

/* Under the lock. */
static LiveController **find_member(ControllerRegistry *registry, const char *id) {
    for (LiveController **member = registry->members; member < registry->members + registry->count; member++)
        if (strcmp(live_id(*member), id) == 0)
            return member;
    return NULL;
}

LiveController *registry_find(ControllerRegistry *registry, Arena *arena, const char *id, Error *error) {
    pthread_mutex_lock(&registry->lock);
    LiveController **member = find_member(registry, id);
    LiveController *live = member ? live_hold(*member) : NULL;
    pthread_mutex_unlock(&registry->lock);
    if (live)
        arena_defer(arena, live_release, live);
    else
        refuse_unknown(DOCUMENT_CONTROLLER, id, NULL, error);
    return live;
}

int registry_size(const ControllerRegistry *registry) {
    return registry->reserved;
}

static void enter(ControllerRegistry *registry, LiveController *live) {
    pthread_mutex_lock(&registry->lock);
    registry->members[registry->count++] = live_hold(live);
    pthread_mutex_unlock(&registry->lock);
}

static LiveController *create(ControllerRegistry *registry, Arena *arena, StoredController stored,
                              Error *error) {
    LiveController *live = live_create(stored, database_file_id(registry->store->database), registry->budget,
                                       &registry->shared, registry->stopping, error);
    if (live)
        arena_defer(arena, live_release, live);
    return live;
}

typedef struct {
    ControllerRegistry *registry;
    Reading request;
    IdempotencyKey idempotency;
    NewDocument *document;
} Registration;

static bool add(void *context, Error *error) {
    const Registration *registration = context;
    ControllerRegistry *registry = registration->registry;
    Arena *arena = registration->request.arena;
    const Library library = store_library(registry->store);
    StoredController stored = {.id = new_id(arena, "controller")};
    if (!controller_detach(registration->request, &library, &stored.body, &stored.changes))
        return false;
    LiveController *live = create(registry, arena, stored, error);
    if (!live || !live_build(live, error))
        return false;
    *registration->document =
        (NewDocument){DOCUMENT_CONTROLLER, stored.id, stored.body, live_summary(live, arena)};
    if (!controller_insert(registry->store->database, arena, stored, registration->document->summary,
                           registration->idempotency, error))
        return false;
    enter(registry, live);
    return true;
}

bool registry_add(ControllerRegistry *registry, Reading request, IdempotencyKey idempotency,
                  NewDocument *document) {
    const bool added =
        registry->reserved++ < registry->limit
            ? arena_try(request.arena, add, &(Registration){registry, request, idempotency, document},
                        request.error)
            : error_set(request.error, ERROR_BUSY,
                        "there are %d controllers already; delete some, or raise --max-controllers",
                        registry->limit);
    if (!added)
        registry->reserved--;
    return added;
}

bool registry_remove(ControllerRegistry *registry, Arena *arena, const char *id, Error *error) {
    LiveController *live = registry_find(registry, arena, id, error);
    if (!live || !documents_delete(registry->store, arena, DOCUMENT_CONTROLLER, id, error))
        return false; /* so of two removals at once, only one goes on */
    pthread_mutex_lock(&registry->lock);
    *find_member(registry, id) = registry->members[registry->count - 1];
    registry->count--;
    pthread_mutex_unlock(&registry->lock);
    registry->reserved--;
    live_note_deleted(live);
    live_release(live);
    return true;
}

static bool find_document(void *context, Arena *arena, DocumentKind kind, const char *id, Document *document,
                          Error *error) {
    ControllerRegistry *registry = context;
    const Library store = store_library(registry->store);
    if (kind != DOCUMENT_CONTROLLER)
        return store.find(store.context, arena, kind, id, document, error);
    LiveController *live = registry_find(registry, arena, id, error);
    return live && document_parse(arena, live_document(live, arena, error), document, error);
}

Library registry_library(ControllerRegistry *registry) {
    return (Library){find_document, registry};
}

static void release_all(void *object) {
    for (LiveController **member = object; *member; member++)
        live_release(*member);
}

LiveController **registry_members(ControllerRegistry *registry, Arena *arena) {
    LiveController **members = NEW(arena, LiveController *, MAX_CONTROLLERS + 1);
    arena_defer(arena, release_all, members);
    pthread_mutex_lock(&registry->lock);
    for (int i = 0; i < registry->count; i++)
        members[i] = live_hold(registry->members[i]);
    pthread_mutex_unlock(&registry->lock);
    return members;
}

void registry_note_saving(ControllerRegistry *registry, const Error *failure) {
    pthread_mutex_lock(&registry->lock);
    registry->save_failure = *failure;
    pthread_mutex_unlock(&registry->lock);
}

Error registry_save_failure(ControllerRegistry *registry) {
    pthread_mutex_lock(&registry->lock);
    const Error failure = registry->save_failure;
    pthread_mutex_unlock(&registry->lock);
    return failure;
}

static bool is_member(void *context, const char *id) {
    return find_member(context, id) != NULL;
}

/* What a crash left in memory is deleted unless it continues one of these controllers, in this very file. */
bool registry_load(ControllerRegistry *registry, Arena *arena, Error *error) {
    Database *database = registry->store->database;
    if (!database_was_left_in_use(database))
        lasting_folder_sweep(database_file_id(database), is_member, registry); /* there are none yet */
    if (!database_mark_in_use(database, true, error))
        return false;
    const char *last = "";
    for (const ArenaMark mark = arena_mark(arena); registry->count < MAX_CONTROLLERS;
         arena_rewind(arena, mark)) {
        StoredController stored;
        if (!controller_next(database, arena, last, &stored, error))
            return false;
        if (!stored.id)
            break;
        LiveController *live = create(registry, arena, stored, error);
        if (!live)
            return false;
        registry->reserved++;
        enter(registry, live);
        last = live_id(live);
    }
    lasting_folder_sweep(database_file_id(database), is_member, registry);
    return true;
}

ControllerRegistry *registry_create(Store *store, int limit, size_t budget, const atomic_bool *stopping) {
    ControllerRegistry *registry = malloc(sizeof *registry);
    if (registry)
        *registry =
            (ControllerRegistry){store,
                                 limit,
                                 budget,
                                 stopping,
                                 .shared = {2 * budget, .allowance = (size_t)UNSHARED_CONTROLLER_MB << 20},
                                 .lock = PTHREAD_MUTEX_INITIALIZER};
    return registry;
}

void registry_free(ControllerRegistry *registry) {
    for (int i = 0; registry && i < registry->count; i++)
        live_release(registry->members[i]);
    free(registry);
}
