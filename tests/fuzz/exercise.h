/* Serves requests as the daemon does, but with no HTTP, no store and no clock, and asserts what must hold of
 * every answer. Link with --wrap=monitor_stopped. */
#pragma once

#include "format/fields.h"

/* A job's request, a batch's, a question to a policy, or {"controller": document, "steps": [step, ...]}. */
bool exercise(Reading request);
/* Whether it is the last. */
bool has_steps(const cJSON *request);

/* Parses what the daemon wrote, which must be JSON. */
const cJSON *parse_own(Arena *arena, const char *text);
/* An error has a kind and a message, and its path is a JSON pointer. */
void assert_explained(const Error *error);
