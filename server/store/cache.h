/* Recently used documents, already parsed, so that a request which names one touches neither SQLite nor the
 * JSON parser. */
#pragma once

#include <pthread.h>

#include "api/library.h"

/* Few enough to search one by one, and together they keep at most 128 MB. */
enum { CACHE_SLOTS = 32, CACHE_SLOT_BYTES = 4 << 20 };

/* Start with `Cache cache = {.lock = PTHREAD_MUTEX_INITIALIZER};`. */
typedef struct {
    pthread_mutex_t lock;
    struct CacheEntry *slots[CACHE_SLOTS];
    unsigned long uses, invalidations;
} Cache;

/* Whether it is there. If not, read it, and pass `version` on to cache_parse(). */
bool cache_find(Cache *cache, Arena *arena, DocumentKind kind, const char *id, Document *document,
                unsigned long *version);
/* Parses a document, and keeps it unless it is large or may have changed since `version`. */
bool cache_parse(Cache *cache, Arena *arena, const NewDocument *stored, unsigned long version,
                 Document *document, Error *error);
/* Call after a stored document has changed or gone. Requests that hold it keep their version. */
void cache_clear(Cache *cache);
