/* Gives each of libFuzzer's inputs an arena, and checks that a refusal says why. */
#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "base/runtime.h"
#include "common/json_read.h"
#include "exercise.h"
#include "target.h"

/* Small, so that what is large is refused rather than slow. */
enum { BUDGET = 16 << 20 };

typedef struct {
    Arena *arena;
    const uint8_t *bytes;
    size_t size;
} Input;

static bool run_target(void *context, Error *error) {
    const Input *input = context;
    char *text = NEW(input->arena, char, input->size + 1);
    memcpy(text, input->bytes, input->size);
    return fuzz_target(input->arena, text, input->size, error);
}

int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count, (void)arguments;
    json_start();
    const bool started = runtime_start("baseline", &(Error){0});
    assert(started);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    Input input = {arena_create(BUDGET), bytes, size};
    Error error = {0};
    if (!arena_try(input.arena, run_target, &input, &error))
        assert_explained(&error);
    arena_destroy(input.arena);
    return 0;
}
