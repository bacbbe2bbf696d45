#include "runtime/blocks.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64, PAGE = 4096, HUGE_PAGE = 2 << 20 };
/* Smaller blocks come from malloc(). The spare bytes trade the size of an idle daemon against page faults in
 * the next requests. */
enum { SMALLEST_MAPPED = 32 << 10, SLOTS = 256, MOST_SPARE_BYTES = 64 << 20 };

/* Blocks come in four sizes to each doubling, so that one request's fit the next. */
static size_t size_of_class(size_t size_class) {
    return (4 + size_class % 4) * (SMALLEST_MAPPED / 4) << size_class / 4;
}

static size_t class_for(size_t bytes) {
    size_t size_class = 0;
    while (size_of_class(size_class) < bytes)
        size_class++;
    return size_class;
}

/* A spare is a block's address plus its size class, so that both change hands in one atomic step. */
typedef unsigned char *SpareBlock;

static _Atomic SpareBlock slots[SLOTS];
static atomic_size_t spare_bytes, next_victim;

static size_t class_of(const unsigned char *spare) {
    return (uintptr_t)spare % PAGE;
}

static void *withdraw(SpareBlock spare) {
    spare_bytes -= size_of_class(class_of(spare));
    return spare - class_of(spare);
}

static void *map(size_t bytes) {
    void *block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED)
        return NULL;
    if (bytes >= HUGE_PAGE)
        madvise(block, bytes, MADV_HUGEPAGE);
    return block;
}

static void *take(size_t bytes) {
    if (bytes < SMALLEST_MAPPED)
        return aligned_alloc(CACHE_LINE, bytes);
    const size_t size_class = class_for(bytes);
    for (int i = 0; i < SLOTS; i++) {
        SpareBlock spare = slots[i];
        if (spare && class_of(spare) == size_class && atomic_compare_exchange_strong(&slots[i], &spare, NULL))
            return withdraw(spare);
    }
    return map(size_of_class(size_class));
}

/* Round robin, so that sizes which nobody wants any more cannot stay. */
static void evict(void) {
    SpareBlock spare = atomic_exchange(&slots[next_victim++ % SLOTS], NULL);
    if (spare)
        munmap(withdraw(spare), size_of_class(class_of(spare)));
}

static bool deposit(SpareBlock spare) {
    for (int i = 0; i < SLOTS; i++)
        if (!slots[i] && atomic_compare_exchange_strong(&slots[i], &(SpareBlock){NULL}, spare))
            return true;
    return false;
}

static void give(void *block, size_t bytes) {
    if (bytes < SMALLEST_MAPPED) {
        free(block);
        return;
    }
    const size_t size_class = class_for(bytes), size = size_of_class(size_class);
    if (size > MOST_SPARE_BYTES / 2) {
        munmap(block, size);
        return;
    }
    spare_bytes += size;
    while (!deposit((SpareBlock)block + size_class))
        evict();
    for (int i = 0; i < SLOTS && spare_bytes > MOST_SPARE_BYTES; i++)
        evict();
}

const BlockSource SPARE_BLOCKS = {take, give};
