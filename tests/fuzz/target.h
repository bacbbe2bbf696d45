/* What each fuzz target defines. entry.c hands it libFuzzer's inputs. */
#pragma once

#include "base/arena.h"

/* Takes one input, which is followed by a NUL. It may refuse it with an error; a broken property is a failed
 * assert(). */
bool fuzz_target(Arena *arena, const char *text, size_t size, Error *error);
