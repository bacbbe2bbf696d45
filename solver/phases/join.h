/* A scenario with phases, as one that plans and simulations take: see model/timeline.h. */
#pragma once

#include "model/scenario.h"

/* Its grid is the `times` or `steps` that are stated, or else the default. `hold` is the controls'. Errors'
 * paths are the request's. */
bool phases_join(Arena *arena, const Scenario *stated, Hold hold, Scenario *joined, Error *error);

/* For what knows nothing of timelines: the same equations, switched by t. NULL if the system has a free
 * duration or a jump. The phases' limits are left out. The error's path is the system's. */
const System *phases_in_time(Arena *arena, const System *system, Error *error);
