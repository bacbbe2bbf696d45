#include "store/cache.h"

#include <stdatomic.h>
#include <string.h>

enum { LONGEST_TEXT = CACHE_SLOT_BYTES / 8 }; /* parsing makes it several times larger */

/* Lives in its own arena until the cache and every request have let go of it. */
typedef struct CacheEntry {
    Arena *arena;
    atomic_int holders;
    unsigned long last_use;
    DocumentKind kind;
    const char *id;
    Document document;
} CacheEntry;

static void release(void *object) {
    CacheEntry *entry = object;
    if (entry && atomic_fetch_sub(&entry->holders, 1) == 1)
        arena_destroy(entry->arena);
}

/* The entry with that id, else the best one to replace. */
static CacheEntry **slot_for(Cache *cache, DocumentKind kind, const char *id, bool *found) {
    CacheEntry **oldest = cache->slots;
    for (CacheEntry **slot = cache->slots; slot < cache->slots + CACHE_SLOTS; slot++) {
        *found = *slot && (*slot)->kind == kind && strcmp((*slot)->id, id) == 0;
        if (*found || !*slot) /* slots fill from the front, and empty all at once */
            return slot;
        if ((*slot)->last_use < (*oldest)->last_use)
            oldest = slot;
    }
    return oldest;
}

static CacheEntry *hold(Cache *cache, CacheEntry *entry) {
    atomic_fetch_add(&entry->holders, 1);
    entry->last_use = ++cache->uses;
    return entry;
}

bool cache_find(Cache *cache, Arena *arena, DocumentKind kind, const char *id, Document *document,
                unsigned long *version) {
    pthread_mutex_lock(&cache->lock);
    bool found;
    CacheEntry **slot = slot_for(cache, kind, id, &found);
    CacheEntry *entry = found ? hold(cache, *slot) : NULL;
    *version = cache->invalidations;
    pthread_mutex_unlock(&cache->lock);
    if (entry) {
        *document = entry->document;
        arena_defer(arena, release, entry);
    }
    return entry != NULL;
}

typedef struct {
    Arena *arena;
    const NewDocument *stored;
    CacheEntry *entry;
} Loading;

static bool fill_entry(void *context, Error *error) {
    Loading *loading = context;
    Arena *arena = loading->arena;
    const NewDocument *stored = loading->stored;
    CacheEntry *entry = loading->entry = NEW(arena, CacheEntry, 1);
    *entry =
        (CacheEntry){arena, .holders = 1, .kind = stored->kind, .id = arena_printf(arena, "%s", stored->id)};
    return document_parse(arena, arena_printf(arena, "%s", stored->text), &entry->document, error);
}

/* NULL if it does not fit in a slot. */
static CacheEntry *load(const NewDocument *stored) {
    if (strnlen(stored->text, LONGEST_TEXT) == LONGEST_TEXT)
        return NULL;
    Loading loading = {arena_create(CACHE_SLOT_BYTES), stored, NULL};
    if (loading.arena && arena_try(loading.arena, fill_entry, &loading, &(Error){0}))
        return loading.entry;
    arena_destroy(loading.arena);
    return NULL;
}

bool cache_parse(Cache *cache, Arena *arena, const NewDocument *stored, unsigned long version,
                 Document *document, Error *error) {
    CacheEntry *entry = load(stored);
    if (!entry)
        return document_parse(arena, stored->text, document, error);
    pthread_mutex_lock(&cache->lock);
    if (cache->invalidations == version) {
        bool found;
        CacheEntry **slot = slot_for(cache, entry->kind, entry->id, &found);
        release(*slot);
        *slot = hold(cache, entry);
    }
    pthread_mutex_unlock(&cache->lock);
    *document = entry->document;
    arena_defer(arena, release, entry);
    return true;
}

void cache_clear(Cache *cache) {
    pthread_mutex_lock(&cache->lock);
    cache->invalidations++;
    for (int i = 0; i < CACHE_SLOTS; i++) {
        release(cache->slots[i]);
        cache->slots[i] = NULL;
    }
    pthread_mutex_unlock(&cache->lock);
}
