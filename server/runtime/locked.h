/* Allocating under a lock, which a failure must not leave held. */
#pragma once

#include <pthread.h>

#include "base/arena.h"

/* As arena_try(), while it holds the mutex. */
static inline bool locked_try(pthread_mutex_t *mutex, Arena *arena, bool (*body)(void *context, Error *error),
                              void *context, Error *error) {
    pthread_mutex_lock(mutex);
    const bool done = arena_try(arena, body, context, error);
    pthread_mutex_unlock(mutex);
    return done;
}
