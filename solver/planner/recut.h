/* Cutting a plan's steps into other pieces: for limits between the nodes, and for events under a free
 * horizon. */
#pragma once

#include "planner/attempt.h"

/* Cuts, solves and checks again. False, with the cuts as they were, if that does not fit in memory. */
bool recut_try(Planner *planner, int substeps);

/* Under a free horizon: whether the steps were cut for events that the solution has elsewhere. */
bool recut_events_have_moved(const Planner *planner);

/* The same, if the check found a limit exceeded that further points can keep. */
bool recut_add_check_points(Planner *planner);
