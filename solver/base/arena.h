/* Memory that is given back all at once. One arena serves one request, on one thread; see parallel.h.
 *
 * Allocation never returns NULL: past the budget, or out of memory, it leaves through the innermost
 * arena_try(). So code that allocates needs no checks, but must hold no lock and own nothing that the arena
 * does not know of; see arena_defer(). */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "base/error.h"

typedef struct Arena Arena;
typedef struct {
    struct ArenaBlock *block;
    size_t used;
    struct ArenaCleanup *cleanup;
} ArenaMark;

/* An arena that hands out at most `budget` bytes. NULL when out of memory. */
Arena *arena_create(size_t budget);
void arena_destroy(Arena *arena);

/* Where all arenas get their memory, from any thread. It must start on a cache line, or be NULL. */
typedef struct {
    void *(*take)(size_t bytes);
    void (*give)(void *block, size_t bytes);
} BlockSource;

/* In place of malloc(). Call it before any arena is used. */
void arena_set_block_source(BlockSource source);

/* A budget that the arenas of several threads share. */
typedef struct {
    size_t budget;
    size_t allowance; /* what each may hold without drawing on it */
    atomic_size_t held;
} SharedBudget;

/* Makes an empty arena draw on that as well as on its own. When it is spent, the error is ERROR_BUSY. */
void arena_share(Arena *arena, SharedBudget *shared);

/* An arena of its own for something long-lived. It is destroyed with its parent, draws on the parent's
 * budget, and fails through the parent's arena_try(). */
Arena *arena_create_child(Arena *parent);
/* A child for memory that is needed only while something is laid out, and is then rewound. */
Arena *arena_create_brief(Arena *parent);

/* Runs `body` and returns its answer, or false with `error` set if an allocation in it fails. */
bool arena_try(Arena *arena, bool (*body)(void *context, Error *error), void *context, Error *error);
/* Leaves through the innermost arena_try(), for a limit met deep inside a computation. */
_Noreturn void arena_raise(Arena *arena, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3, 4);

/* Zeroed memory. Anything of 64 bytes or more starts on a cache line. */
void *arena_alloc(Arena *arena, size_t count, size_t size) __attribute__((malloc, returns_nonnull));
/* The same, not zeroed: for large scratch that is written before it is read. */
void *arena_reserve(Arena *arena, size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *arena_copy(Arena *arena, const void *source, size_t count, size_t size)
    __attribute__((returns_nonnull));
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3) __attribute__((returns_nonnull));

#define NEW(arena, type, count) ((type *)arena_alloc(arena, (size_t)(count), sizeof(type)))
#define RESERVE(arena, type, count) ((type *)arena_reserve(arena, (size_t)(count), sizeof(type)))
#define COPY(arena, type, source, count) ((type *)arena_copy(arena, source, (size_t)(count), sizeof(type)))

/* A growing array: `LIST(int) list = {0}; *PUSH(arena, list) = 1;`. Pushing may move the items. */
#define LIST(type)           \
    struct {                 \
        type *items;         \
        int count, capacity; \
    }
#define PUSH(arena, list)                                                                                 \
    ((list).count == (list).capacity                                                                      \
         ? (void)((list).items = arena_grow(arena, (list).items, &(list).capacity, sizeof *(list).items)) \
         : (void)0,                                                                                       \
     &(list).items[(list).count++])
void *arena_grow(Arena *arena, const void *items, int *capacity, size_t size)
    __attribute__((returns_nonnull));

/* Calls `release(object)` when the arena is destroyed or rewound, or at once if that cannot be noted. */
void arena_defer(Arena *arena, void (*release)(void *object), void *object);

/* Bytes handed out. */
size_t arena_used(const Arena *arena);
/* In whole blocks, and with those of its parents and children. The peak includes what was refused. */
typedef struct {
    size_t held, peak, budget;
    size_t lasting_peak; /* without the brief children */
} ArenaUsage;
ArenaUsage arena_usage(Arena *arena);
/* Whether it, or a child of it, has ever met the budget. */
bool arena_was_refused(const Arena *arena);
/* A child for measuring: its blocks are small, and the peak starts afresh. */
Arena *arena_create_gauge(Arena *parent);

/* Takes `bytes` now, so that allocating that much, and rewinding, call neither malloc() nor the kernel. */
void arena_keep_room(Arena *arena, size_t bytes);

/* Rewinding gives back all that was allocated or deferred since the mark. */
ArenaMark arena_mark(const Arena *arena);
void arena_rewind(Arena *arena, ArenaMark mark);
