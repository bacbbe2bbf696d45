#include "store/cache.h"

#include <stdatomic.h>
#include <string.h>

/* Lives in its own arena until the cache and every request have let go of it. */
typedef struct CacheEntry {
    Arena *arena;
    atomic_int holders;
    unsigned long last_use;
    DocumentKind kind;
    const char *id;
    Document document;
} Entry;

static void release(void *object) {
    Entry *entry = object;
    if (entry && atomic_fetch_sub(&entry->holders, 1) == 1)
        arena_destroy(entry->arena);
}

/* The entry with that id, else the best one to replace. */
static Entry **slot_for(Cache *cache, DocumentKind kind, const char *id, bool *found) {
    Entry **oldest = cache->slots;
    for (Entry **slot = cache->slots; slot < cache->slots + CACHE_SLOTS; slot++) {
        *found = *slot && (*slot)->kind == kind && strcmp((*slot)->id, id) == 0;
        if (*found || !*slot) /* slots fill from the front, and empty all at once */
            return slot;
        if ((*slot)->last_use < (*oldest)->last_use)
            oldest = slot;
    }
    return oldest;
}

static Entry *hold(Cache *cache, Entry *entry) {
    atomic_fetch_add(&entry->holders, 1);
    entry->last_use = ++cache->uses;
    return entry;
}

typedef struct {
    const Library *source;
    Arena *arena;
    DocumentKind kind;
    const char *id;
    Entry *entry;
} Loading;

static bool fill_entry(void *context, Error *error) {
    Loading *loading = context;
    Arena *arena = loading->arena;
    Entry *entry = loading->entry = NEW(arena, Entry, 1);
    *entry =
        (Entry){arena, .holders = 1, .kind = loading->kind, .id = arena_printf(arena, "%s", loading->id)};
    return loading->source->find(loading->source->context, arena, entry->kind, entry->id, &entry->document,
                                 error);
}

static Entry *load(const Cache *cache, const Library *source, DocumentKind kind, const char *id,
                   Error *error) {
    Loading loading = {source, arena_create(cache->budget), kind, id, NULL};
    if (!loading.arena)
        error_set(error, ERROR_RESOURCE, "out of memory");
    else if (arena_try(loading.arena, fill_entry, &loading, error))
        return loading.entry;
    arena_destroy(loading.arena);
    return NULL;
}

/* Does not keep what may have changed since `invalidations` was read. */
static void keep(Cache *cache, Entry *entry, unsigned long invalidations) {
    if (strnlen(entry->document.text, LARGEST_CACHED_BYTES) == LARGEST_CACHED_BYTES)
        return;
    pthread_mutex_lock(&cache->lock);
    if (cache->invalidations == invalidations) {
        bool found;
        Entry **slot = slot_for(cache, entry->kind, entry->id, &found);
        release(*slot);
        *slot = hold(cache, entry);
    }
    pthread_mutex_unlock(&cache->lock);
}

bool cache_find(Cache *cache, const Library *source, Arena *arena, DocumentKind kind, const char *id,
                Document *document, Error *error) {
    pthread_mutex_lock(&cache->lock);
    bool found;
    Entry **slot = slot_for(cache, kind, id, &found);
    Entry *entry = found ? hold(cache, *slot) : NULL;
    const unsigned long invalidations = cache->invalidations;
    pthread_mutex_unlock(&cache->lock);

    if (!entry) {
        entry = load(cache, source, kind, id, error);
        if (!entry)
            return false;
        keep(cache, entry, invalidations);
    }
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
