#include "control/roster.h"

#include <stdlib.h>
#include <string.h>

#include "api/controller.h"
#include "bounds.h"

struct Roster {
    Store *store;
    int limit;
    size_t budget;
    const atomic_bool *stopping;
    atomic_int places; /* taken, by controllers and by those being made */

    pthread_mutex_t lock;
    int count;
    Live *members[MAX_CONTROLLERS];
};

/* Under the lock. */
static Live **place_of(Roster *roster, const char *id) {
    for (Live **member = roster->members; member < roster->members + roster->count; member++)
        if (strcmp(live_id(*member), id) == 0)
            return member;
    return NULL;
}

Live *roster_find(Roster *roster, Arena *arena, const char *id, Error *error) {
    pthread_mutex_lock(&roster->lock);
    Live **member = place_of(roster, id);
    Live *live = member ? live_hold(*member) : NULL;
    pthread_mutex_unlock(&roster->lock);
    if (live)
        arena_defer(arena, live_release, live);
    else
        error_set(error, ERROR_NOT_FOUND, "unknown controller '%.64s'; GET /v1/controllers lists them", id);
    return live;
}

int roster_size(const Roster *roster) {
    return roster->places;
}

static void enter(Roster *roster, Live *live) {
    pthread_mutex_lock(&roster->lock);
    roster->members[roster->count++] = live_hold(live);
    pthread_mutex_unlock(&roster->lock);
}

static Live *create(Roster *roster, Arena *arena, StoredController stored, Error *error) {
    Live *live = live_create(stored, roster->budget, roster->stopping, error);
    if (live)
        arena_defer(arena, live_release, live);
    return live;
}

typedef struct {
    Roster *roster;
    Reading request;
    Receipt receipt;
    NewDocument *document;
} Addition;

static bool add(void *context, Error *error) {
    const Addition *addition = context;
    Roster *roster = addition->roster;
    Arena *arena = addition->request.arena;
    const Library library = store_library(roster->store);
    StoredController stored = {.id = new_id(arena, "controller")};
    if (!controller_detach(addition->request, &library, &stored.body, &stored.changes))
        return false;
    Live *live = create(roster, arena, stored, error);
    if (!live || !live_build(live, error))
        return false;
    *addition->document =
        (NewDocument){DOCUMENT_CONTROLLER, stored.id, stored.body, live_summary(live, arena)};
    if (!controller_insert(roster->store->database, arena, stored, addition->document->summary,
                           addition->receipt, error))
        return false;
    enter(roster, live);
    return true;
}

bool roster_add(Roster *roster, Reading request, Receipt receipt, NewDocument *document) {
    const bool added =
        roster->places++ < roster->limit
            ? arena_try(request.arena, add, &(Addition){roster, request, receipt, document}, request.error)
            : error_set(request.error, ERROR_BUSY,
                        "there are %d controllers already; delete some, or raise --max-controllers",
                        roster->limit);
    if (!added)
        roster->places--;
    return added;
}

bool roster_remove(Roster *roster, Arena *arena, const char *id, Error *error) {
    Live *live = roster_find(roster, arena, id, error);
    if (!live || !documents_delete(roster->store, arena, DOCUMENT_CONTROLLER, id, error))
        return false; /* so of two removals at once, only one goes on */
    pthread_mutex_lock(&roster->lock);
    *place_of(roster, id) = roster->members[roster->count - 1];
    roster->count--;
    pthread_mutex_unlock(&roster->lock);
    roster->places--;
    live_release(live);
    return true;
}

static bool find_document(void *context, Arena *arena, DocumentKind kind, const char *id, Document *document,
                          Error *error) {
    Roster *roster = context;
    const Library store = store_library(roster->store);
    if (kind != DOCUMENT_CONTROLLER)
        return store.find(store.context, arena, kind, id, document, error);
    Live *live = roster_find(roster, arena, id, error);
    return live && document_parse(arena, live_document(live, arena, error), document, error);
}

Library roster_library(Roster *roster) {
    return (Library){find_document, roster};
}

static void release_all(void *object) {
    for (Live **member = object; *member; member++)
        live_release(*member);
}

Live **roster_members(Roster *roster, Arena *arena) {
    Live **members = NEW(arena, Live *, MAX_CONTROLLERS + 1);
    arena_defer(arena, release_all, members);
    pthread_mutex_lock(&roster->lock);
    for (int i = 0; i < roster->count; i++)
        members[i] = live_hold(roster->members[i]);
    pthread_mutex_unlock(&roster->lock);
    return members;
}

bool roster_load(Roster *roster, Arena *arena, Error *error) {
    const char *last = "";
    for (const ArenaMark mark = arena_mark(arena); roster->count < MAX_CONTROLLERS;
         arena_rewind(arena, mark)) {
        StoredController stored;
        if (!controller_next(roster->store->database, arena, last, &stored, error))
            return false;
        if (!stored.id)
            break;
        Live *live = create(roster, arena, stored, error);
        if (!live)
            return false;
        roster->places++;
        enter(roster, live);
        last = live_id(live);
    }
    return true;
}

Roster *roster_create(Store *store, int limit, size_t budget, const atomic_bool *stopping) {
    Roster *roster = malloc(sizeof *roster);
    if (roster)
        *roster = (Roster){store, limit, budget, stopping, .lock = PTHREAD_MUTEX_INITIALIZER};
    return roster;
}

void roster_free(Roster *roster) {
    for (int i = 0; roster && i < roster->count; i++)
        live_release(roster->members[i]);
    free(roster);
}
