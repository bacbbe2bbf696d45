#include "base/arena.h"

#include <assert.h>
#include <limits.h>
#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <setjmp.h>
#include <stdalign.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The sizes of blocks are round choices: larger ones mean fewer calls of malloc(), and more unused memory. */
enum {
    CACHE_LINE = 64,
    PAGE = 4096,
    FIRST_BLOCK = 64 << 10,
    HUGE_PAGE = 2 << 20,
    LARGEST_SHARED_BLOCK = 4 << 20,
    LEAST_BLOCKS = 512 /* in a budget */
};

static const size_t LARGEST_BUDGET = SIZE_MAX / 4; /* so that sums cannot overflow */

/* GCC says so in the first way, and clang in the second. asan_interface.h makes both safe to ask. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum { RED_ZONE = 64 };
#else
enum { RED_ZONE = 0 };
#endif

typedef struct ArenaBlock {
    struct ArenaBlock *previous;
    size_t size, used;
    alignas(CACHE_LINE) unsigned char bytes[];
} Block;

typedef struct ArenaCleanup {
    struct ArenaCleanup *previous;
    void (*release)(void *);
    void *object;
} Cleanup;

typedef struct {
    jmp_buf place;
    Error *error;
} Escape;

struct Arena {
    Arena *parent;
    Block *block;
    Cleanup *cleanup;
    Escape *escape;
    SharedBudget *shared;
    /* A child uses its root's counts. Children may be on several threads, so the lock guards them. */
    pthread_mutex_t lock;
    size_t held, peak, budget;
    size_t held_briefly, lasting_peak;
    bool gauge, brief;
    atomic_bool refused;
};

static size_t align_up(size_t size, size_t alignment) {
    return (size + alignment - 1) & ~(alignment - 1);
}

Arena *arena_create(size_t budget) {
    Arena *arena = calloc(1, sizeof *arena);
    if (arena)
        *arena = (Arena){.lock = PTHREAD_MUTEX_INITIALIZER,
                         .budget = budget < LARGEST_BUDGET ? budget : LARGEST_BUDGET};
    return arena;
}

void arena_destroy(Arena *arena) {
    if (arena)
        arena_rewind(arena, (ArenaMark){0});
    free(arena);
}

void arena_share(Arena *arena, SharedBudget *shared) {
    assert(!arena->block && !arena->parent);
    arena->shared = shared;
}

static void destroy_child(void *arena) {
    arena_destroy(arena);
}

Arena *arena_create_child(Arena *parent) {
    Arena *child = arena_create(parent->budget);
    if (!child)
        arena_raise(parent, ERROR_RESOURCE, "out of memory");
    child->parent = parent;
    child->gauge = parent->gauge;
    arena_defer(parent, destroy_child, child);
    return child;
}

Arena *arena_create_brief(Arena *parent) {
    Arena *child = arena_create_child(parent);
    child->brief = true;
    return child;
}

bool arena_try(Arena *arena, bool (*body)(void *, Error *), void *context, Error *error) {
    Escape *const outer = arena->escape, escape = {.error = error};
    arena->escape = &escape;
    if (setjmp(escape.place)) {
        arena->escape = outer;
        return false;
    }
    const bool done = body(context, error);
    arena->escape = outer;
    return done;
}

void arena_raise(Arena *arena, ErrorKind kind, const char *format, ...) {
    while (!arena->escape && arena->parent)
        arena = arena->parent;
    assert(arena->escape && "an arena is used inside arena_try()");
    va_list arguments;
    va_start(arguments, format);
    error_set_list(arena->escape->error, kind, format, arguments);
    va_end(arguments);
    longjmp(arena->escape->place, 1);
}

static Arena *root_of(Arena *arena) {
    return arena->parent ? root_of(arena->parent) : arena;
}

static void note_peak(Arena *root, size_t more) {
    root->peak = root->held + more > root->peak ? root->held + more : root->peak;
}

static void note_block(Arena *root, size_t size, bool brief) {
    root->held_briefly += brief ? size : 0;
    if (root->held - root->held_briefly > root->lasting_peak)
        root->lasting_peak = root->held - root->held_briefly;
}

static _Noreturn void raise_over_budget(Arena *arena, size_t wanted) {
    Arena *root = root_of(arena);
    pthread_mutex_lock(&root->lock);
    note_peak(root, wanted);
    pthread_mutex_unlock(&root->lock);
    for (Arena *marked = arena; marked; marked = marked->parent)
        marked->refused = true;
    arena_raise(arena, ERROR_TOO_LARGE, "this needs more memory than its budget of %zu MB; make it smaller",
                arena->budget >> 20);
}

/* Large problems are bound by page faults and TLB misses unless they get huge pages. Blocks are not aligned
 * to those, which would fragment the heap; the advice covers whole pages, so neighbours can share one. */
static void *allocate(size_t bytes) {
    unsigned char *memory = aligned_alloc(CACHE_LINE, bytes);
    const size_t lead = (uintptr_t)memory % PAGE;
    if (memory && bytes >= HUGE_PAGE)
        madvise(memory - lead, lead + bytes, MADV_HUGEPAGE);
    return memory;
}

static void deallocate(void *memory, size_t bytes) {
    (void)bytes;
    free(memory);
}

static BlockSource block_source = {allocate, deallocate};

void arena_set_block_source(BlockSource source) {
    block_source = source;
}

/* How much of the last `size` bytes that an arena holds lies past its allowance. */
static size_t shared_part(const Arena *root, size_t size) {
    const size_t past = root->held > root->shared->allowance ? root->held - root->shared->allowance : 0;
    return past < size ? past : size;
}

static void uncount(Arena *root, size_t size) {
    if (root->shared)
        root->shared->held -= shared_part(root, size);
    root->held -= size;
}

static void give_back(Arena *arena, size_t size) {
    Arena *root = root_of(arena);
    pthread_mutex_lock(&root->lock);
    uncount(root, size);
    root->held_briefly -= arena->brief ? size : 0;
    pthread_mutex_unlock(&root->lock);
}

static ErrorKind take(Arena *root, size_t size, bool brief) {
    if (root->held + size > root->budget)
        return ERROR_TOO_LARGE;
    note_peak(root, size);
    root->held += size;
    const size_t part = root->shared ? shared_part(root, size) : 0;
    if (part && atomic_fetch_add(&root->shared->held, part) + part > root->shared->budget) {
        uncount(root, size);
        return ERROR_BUSY;
    }
    note_block(root, size, brief);
    return ERROR_NONE;
}

/* The unused ends of blocks count against the budget. So each is a small part of it, and they start small
 * again after one that had to be larger. */
static size_t shared_block_size(const Arena *arena) {
    const size_t part = align_up(arena->budget / LEAST_BLOCKS, PAGE);
    const size_t largest = part < LARGEST_SHARED_BLOCK ? part : LARGEST_SHARED_BLOCK;
    const size_t size = arena->block && arena->block->size <= largest ? 2 * arena->block->size : FIRST_BLOCK;
    return size < largest ? size : largest;
}

static Block *add_block(Arena *arena, size_t needed) {
    Arena *root = root_of(arena);
    size_t size = arena->gauge ? PAGE : shared_block_size(arena);
    pthread_mutex_lock(&root->lock);
    if (size < needed || root->held + size > root->budget)
        size = align_up(needed, CACHE_LINE);
    const ErrorKind refusal = take(root, size, arena->brief);
    pthread_mutex_unlock(&root->lock);
    if (refusal == ERROR_TOO_LARGE)
        raise_over_budget(arena, size);
    if (refusal == ERROR_BUSY)
        arena_raise(arena, ERROR_BUSY, "other requests hold the memory that this one needs; try again");
    Block *block = block_source.take(sizeof *block + size);
    if (!block) {
        give_back(arena, size);
        arena_raise(arena, ERROR_RESOURCE, "out of memory");
    }
    *block = (Block){.previous = arena->block, .size = size};
    ASAN_POISON_MEMORY_REGION(block->bytes, size);
    return arena->block = block;
}

void *arena_reserve(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > LARGEST_BUDGET)
        raise_over_budget(arena, LARGEST_BUDGET);
    Block *block = arena->block;
    size_t start = block ? align_up(block->used, bytes < CACHE_LINE ? alignof(max_align_t) : CACHE_LINE) : 0;
    if (!block || start + bytes + RED_ZONE > block->size) {
        block = add_block(arena, bytes + RED_ZONE);
        start = 0;
    }
    block->used = start + bytes + RED_ZONE;
    ASAN_UNPOISON_MEMORY_REGION(block->bytes + start, bytes);
    return block->bytes + start;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    return memset(arena_reserve(arena, count, size), 0, count * size);
}

void *arena_copy(Arena *arena, const void *source, size_t count, size_t size) {
    void *copy = arena_reserve(arena, count, size);
    return count ? memcpy(copy, source, count * size) : copy;
}

void *arena_grow(Arena *arena, const void *items, int *capacity, size_t size) {
    if (*capacity > INT_MAX / 2)
        raise_over_budget(arena, arena->budget);
    const int larger = *capacity ? 2 * *capacity : 32;
    void *moved = arena_reserve(arena, (size_t)larger, size);
    if (*capacity)
        memcpy(moved, items, (size_t)*capacity * size);
    *capacity = larger;
    return moved;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = arena_reserve(arena, size, 1);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void arena_defer(Arena *arena, void (*release)(void *), void *object) {
    Cleanup *cleanup = malloc(sizeof *cleanup);
    if (!cleanup) {
        release(object);
        arena_raise(arena, ERROR_RESOURCE, "out of memory");
    }
    *cleanup = (Cleanup){arena->cleanup, release, object};
    arena->cleanup = cleanup;
}

size_t arena_used(const Arena *arena) {
    size_t used = 0;
    for (const Block *block = arena->block; block; block = block->previous)
        used += align_up(block->used, CACHE_LINE);
    return used;
}

ArenaUsage arena_usage(Arena *arena) {
    Arena *root = root_of(arena);
    pthread_mutex_lock(&root->lock);
    const ArenaUsage usage = {root->held, root->peak, root->budget, root->lasting_peak};
    pthread_mutex_unlock(&root->lock);
    return usage;
}

bool arena_was_refused(const Arena *arena) {
    return arena->refused;
}

Arena *arena_create_gauge(Arena *parent) {
    Arena *gauge = arena_create_child(parent), *root = root_of(parent);
    gauge->gauge = true;
    pthread_mutex_lock(&root->lock);
    root->peak = root->lasting_peak = root->held;
    pthread_mutex_unlock(&root->lock);
    return gauge;
}

void arena_keep_room(Arena *arena, size_t bytes) {
    if (arena->block && align_up(arena->block->used, CACHE_LINE) + bytes <= arena->block->size)
        return;
    add_block(arena, bytes);
    const ArenaMark mark = arena_mark(arena);
    arena_alloc(arena, bytes - RED_ZONE, 1); /* touches the pages */
    arena_rewind(arena, mark);
}

ArenaMark arena_mark(const Arena *arena) {
    return (ArenaMark){arena->block, arena->block ? arena->block->used : 0, arena->cleanup};
}

void arena_rewind(Arena *arena, ArenaMark mark) {
    while (arena->cleanup != mark.cleanup) {
        Cleanup *cleanup = arena->cleanup;
        arena->cleanup = cleanup->previous;
        cleanup->release(cleanup->object);
        free(cleanup);
    }
    while (arena->block != mark.block) {
        Block *block = arena->block;
        arena->block = block->previous;
        give_back(arena, block->size);
        block_source.give(block, sizeof *block + block->size);
    }
    if (mark.block) {
        ASAN_POISON_MEMORY_REGION(mark.block->bytes + mark.used, mark.block->used - mark.used);
        mark.block->used = mark.used;
    }
}
