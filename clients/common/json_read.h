/* Parses JSON with cJSON, and refuses what cJSON would silently misread. */
#pragma once

#include <cJSON.h>

#include "base/arena.h"

/* Call once, before any thread parses. */
void json_start(void);
/* For other code that calls cJSON on this thread, which now allocates only from an arena. */
void json_allocate_in(Arena *arena);

/* The tree lives in the arena: never cJSON_Delete() it. `text[size]` must be a NUL. In the tree, strings are
 * UTF-8, numbers are finite and no object repeats a name. */
const cJSON *json_parse(Arena *arena, const char *text, size_t size, Error *error);

/* NULL when `object` is not an object, or the member is absent or null. */
const cJSON *json_member(const cJSON *object, const char *name);

/* "a number", "an array" and so on, for messages. */
const char *json_type_name(const cJSON *json);
