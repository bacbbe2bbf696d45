/* Recently used documents, already parsed, so that a request which names one touches neither SQLite nor the
 * JSON parser. */
#pragma once

#include <pthread.h>

#include "api/library.h"

enum { CACHE_SLOTS = 32, LARGEST_CACHED_BYTES = 512 << 10 };

/* Start with `Cache cache = {.lock = PTHREAD_MUTEX_INITIALIZER, .budget = ...};`. */
typedef struct {
    pthread_mutex_t lock;
    size_t budget; /* for reading one document */
    struct CacheEntry *slots[CACHE_SLOTS];
    unsigned long uses, invalidations;
} Cache;

/* Like source->find(), to which it turns on a miss. */
bool cache_find(Cache *cache, const Library *source, Arena *arena, DocumentKind kind, const char *id,
                Document *document, Error *error);
/* Call after a stored document has changed or gone. Requests that hold it keep their version. */
void cache_clear(Cache *cache);
