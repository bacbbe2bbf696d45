/* A job's progress bar, on standard error. */
#pragma once

#include <cJSON.h>

#include "base/arena.h"

/* Whether standard error is a terminal that can redraw a line. */
bool progress_is_wanted(void);
void progress_draw(Arena *arena, const cJSON *job);
void progress_erase(void);
