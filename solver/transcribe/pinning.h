/* Short pulses under a free final time. If all the steps stretched with it, the least change would move a
 * pulse off the pieces that were cut for it. So the time up to the last event is pinned, and only the rest
 * stretches. The planner cuts again for each new final time, until that settles and the two ways agree. */
#pragma once

#include "model/scenario.h"

typedef struct {
    double horizon; /* for which the steps are cut */
    double until;   /* the last event, as a fraction of that; 0 if nothing is pinned */
    double
        first; /* likewise, the first of the events that lead up to it with less than a step between them */
} Pinning;

Pinning pinning_find(Arena *arena, const Scenario *scenario, double horizon);
/* The final time can fall no further than this. */
double pinning_least_horizon(Pinning pinning);
/* For which to cut next, after a solve that ended at a final time. */
double pinning_next_horizon(Pinning pinning, double found);

/* How fast the length of a piece grows with the final time, over its length on the clock. */
static inline double pinning_stretch(Pinning pinning, double middle) {
    return middle > pinning.until ? 1 / (1 - pinning.until) : 0;
}
