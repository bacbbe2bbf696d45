/* fail_allocations COUNT FILE...
 *
 * Serves the request in each file again and again, with another of its allocations failing each time: COUNT
 * of them, evenly spread, or all if there are no more. LeakSanitizer has the last word. The linker's --wrap
 * sends the allocations here. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "../fuzz/exercise.h"
#include "base/numbers.h"
#include "base/random.h"
#include "base/runtime.h"

enum { BUDGET = 64 << 20, LONGEST_REQUEST = 1 << 16 };

static int allocations, doomed;

static bool fails(void) {
    return ++allocations == doomed;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments bring their own
#define WRAP_HEAP(name, parameters, arguments)            \
    void *__real_##name parameters;                       \
    void *__wrap_##name parameters {                      \
        return fails() ? NULL : (__real_##name)arguments; \
    }
#define WRAP_ARENA(name, parameters, arguments)                  \
    void *__real_##name parameters;                              \
    void *__wrap_##name parameters {                             \
        if (fails())                                             \
            arena_raise(arena, ERROR_RESOURCE, "out of memory"); \
        return (__real_##name)arguments;                         \
    }
// NOLINTEND(bugprone-macro-parentheses)

WRAP_HEAP(malloc, (size_t size), (size))
WRAP_HEAP(calloc, (size_t count, size_t size), (count, size))
WRAP_HEAP(realloc, (void *memory, size_t size), (memory, size))
WRAP_HEAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP_ARENA(arena_alloc, (Arena * arena, size_t count, size_t size), (arena, count, size))
WRAP_ARENA(arena_reserve, (Arena * arena, size_t count, size_t size), (arena, count, size))
WRAP_ARENA(arena_copy, (Arena * arena, const void *from, size_t count, size_t size),
           (arena, from, count, size))
WRAP_ARENA(arena_grow, (Arena * arena, const void *items, int *room, size_t size), (arena, items, room, size))

typedef struct {
    Arena *arena;
    const char *text;
    bool stepped;
} Attempt;

static bool parse_and_serve(void *context, Error *error) {
    Attempt *attempt = context;
    const cJSON *json = parse_own(attempt->arena, attempt->text);
    attempt->stepped = has_steps(json);
    return exercise((Reading){attempt->arena, json, .error = error});
}

/* With allocation number `failing` failing, or none for 0. Returns how it ended. */
static ErrorKind attempt_with(const char *text, int failing) {
    doomed = 0;
    Attempt attempt = {arena_create(BUDGET), text, false};
    allocations = 0;
    doomed = failing;
    Error error = {0};
    const bool served = arena_try(attempt.arena, parse_and_serve, &attempt, &error);
    arena_destroy(attempt.arena);
    if (!served)
        assert_explained(&error);
    /* A controller goes on after a step has failed. */
    if (failing && allocations >= failing)
        assert(served ? attempt.stepped : error.kind == ERROR_RESOURCE);
    return served ? ERROR_NONE : error.kind;
}

/* Returns how many failures it tried. A lock that one of them left held would hang the last attempt. */
static int try_failures(const char *text, int count, Random *random) {
    const ErrorKind undisturbed = attempt_with(text, 0);
    const int total = allocations, stride = max_int(total / count, 1);
    int tried = 0;
    for (int failing = 1 + random_index(random, stride); failing <= total; failing += stride, tried++)
        attempt_with(text, failing);
    const ErrorKind afterwards = attempt_with(text, 0);
    assert(afterwards == undisturbed);
    return tried;
}

static const char *read_file(const char *path) {
    static char text[LONGEST_REQUEST];
    FILE *file = fopen(path, "r");
    assert(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

int main(int count, char **arguments) {
    json_start();
    const bool started = runtime_start(NULL, &(Error){0});
    assert(started && count > 2);
    Random random = {1};
    int tried = 0;
    for (int i = 2; i < count; i++)
        tried += try_failures(read_file(arguments[i]), (int)strtol(arguments[1], NULL, 10), &random);
    printf("survived %d failed allocations in %d requests\n", tried, count - 2);
    return 0;
}
