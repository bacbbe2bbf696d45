/* A controller's latest steps, kept for whoever asks what it has been doing. They are not stored. */
#pragma once

#include "common/text.h"
#include "controller/controller.h"

typedef struct RecentSteps RecentSteps;

RecentSteps *recent_create(Arena *arena, const System *system);
/* Never allocates. */
void recent_add(RecentSteps *recent, const ControllerStep *step, const ControllerReply *reply);
/* Quicker than writing them, so that a step waits less. */
RecentSteps *recent_copy(Arena *arena, const RecentSteps *recent);
/* Oldest first. NULL is none. */
void recent_write(Text *out, const char *name, const RecentSteps *recent);
