/* Finds values in the daemon's JSON without parsing its series, which can take as long as the solve did. Text
 * that is not JSON is safe, but gives nothing of use. */
#pragma once

#include "base/arena.h"

/* Just past the value that starts at `json`. */
const char *json_scan_past(const char *json);

/* Where the value of an object's member starts, or NULL. */
const char *json_scan_member(const char *object, const char *name);

/* A copy in which each array of numbers has only its first and last. */
char *json_abridge_series(Arena *arena, const char *json);
