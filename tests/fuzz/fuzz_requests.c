/* Requests of every type, and controllers with their steps: decoded, validated and run for a moment. */
#include "common/json_write.h"
#include "exercise.h"
#include "target.h"

bool fuzz_target(Arena *arena, const char *text, size_t size, Error *error) {
    const cJSON *json = json_parse(arena, text, size, error);
    if (!json)
        return false;
    /* A job runs from the copy that was stored. */
    Text stored = {.arena = arena};
    json_tree(&stored, NULL, json);
    const cJSON *copy = parse_own(arena, text_string(&stored));
    return exercise((Reading){arena, copy, .error = error});
}
